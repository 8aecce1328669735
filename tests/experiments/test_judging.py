"""Suspected changes, measured again on a simulated phone."""

import pytest

from coldlap.core.errors import ProgramError
from coldlap.core.inputs import Expected
from coldlap.core.requirement import Check
from coldlap.output.blocks import markdown_of
from coldlap.output.report import report, report_blocks
from coldlap.store.changes import find_changes, list_changes
from coldlap.store.results import save_results
from tests.support.cli import coldlap


def confirmed(home):
    return [change for change in list_changes(home.db) if change.status == "confirmed"]


def test_a_5_percent_regression_in_history_is_confirmed_bisected_and_alerted_once(
    phone, schedule, home
):
    for at in range(70):
        run = schedule.run(f"c{at // 2}", 1.05 if at >= 44 else 1, noise=0.02)
    schedule.judge(run)
    laps = len(phone.runs)
    for _ in range(3):
        schedule.judge(schedule.run("c34", 1.05))

    (change,) = confirmed(home)
    assert (change.index, change.commit) == (44, "c22")
    assert change.confirmation.ratio == pytest.approx(1.05, abs=0.01)
    (message,) = schedule.alerts
    assert "It came with c22," in message
    assert len(phone.runs) == laps

    assert coldlap("changes", "--fail-if-slower").status == 3
    assert "confirmed regression" in markdown_of(report_blocks(report(home)))
    assert coldlap("acknowledge", change.id).status == 0
    assert report(home).slower == 0


def test_a_10_percent_regression_is_alerted_at_once_and_not_again_as_a_change_point(
    phone, schedule, home
):
    for _ in range(30):
        schedule.run("old", noise=0.01)
    assert len(schedule.judge(schedule.run("new", 1.1))) == 1
    for _ in range(15):
        run = schedule.run("new", 1.1, noise=0.01)
    schedule.judge(run)
    assert len(schedule.alerts) == len(find_changes(home)) == 1


def test_a_hot_afternoon_alerts_nobody_even_when_a_new_runtime_comes_with_it(phone, schedule, home):
    for _ in range(30):
        schedule.run("old")
    for _ in range(3):
        schedule.judge(schedule.run("new", shown=1.15))
    assert [change.status for change in list_changes(home.db)] == ["dismissed"]

    for _ in range(9):
        run = schedule.run("new", shown=1.15)
    schedule.judge(run)
    assert {change.status for change in list_changes(home.db)} == {"dismissed", "surroundings"}
    assert schedule.alerts == []


def test_new_inputs_alert_nobody_even_when_a_new_runtime_comes_with_them(phone, schedule, home):
    for _ in range(12):
        schedule.run("c1")
    schedule.inputs = "abcdef12" * 8
    assert schedule.judge(schedule.run("c2", shown=1.4)) == schedule.alerts == []
    assert [change.status for change in list_changes(home.db)] == ["inputs"]


def test_reproduce_runs_the_stored_runtime_and_lists_what_differs(phone, schedule, home):
    (fast,), (slow,) = (schedule.run(*each).results for each in (("a", 1), ("b", 2)))
    again = [coldlap("reproduce", result.id, "--json").json for result in (fast, slow)]
    fast_ms, slow_ms = (each["result"]["metrics"]["latency_ms"]["median"] for each in again)
    assert slow_ms / fast_ms == pytest.approx(2, rel=0.05)
    differing = {each["what"]: each for each in again[0]["differences"]}
    assert (differing["OS"]["before"], "runtime" in differing) == ("12", False)
    assert len(coldlap("results", "--json").json["results"]) == 2


def test_reproduce_checks_the_requirements_again(phone, schedule, home):
    (result,) = schedule.run("a").results
    met = Check(requirement="latency_ms<0.001", outcome="met", holds=True)
    save_results(home.db, [result.but(id="then", requirements=[met])])
    (check,) = coldlap("reproduce", "then", "--json").json["result"]["requirements"]
    assert check["outcome"] == "broken"


@pytest.mark.parametrize("how", ["confirm", "bisect"])
def test_wrong_outputs_stop_the_confirming_and_bisecting_of_a_change(
    how, phone, schedule, home, monkeypatch
):
    for _ in range(12):
        schedule.run("old")
    schedule.run("new", 0.5)
    (change,) = find_changes(home)
    monkeypatch.setattr("coldlap.measure.workloads._expected", lambda *_: Expected(outputs=b"?"))
    monkeypatch.setattr("coldlap.measure.loop.check_outputs", refuse_outputs)
    words = ["changes", "--confirm"] if how == "confirm" else ["bisect", "--change", change.id]
    done = coldlap(*words)
    assert "Output 0 is wrong" in done.out + done.err
    assert confirmed(home) == []


def refuse_outputs(expected, outputs):
    assert expected.outputs == b"?"
    raise ProgramError("Output 0 is wrong.")


def test_a_new_way_of_measuring_is_named_and_alerts_nobody(phone, schedule, home):
    for _ in range(12):
        schedule.run("c1")
    schedule.procedure = 2
    assert schedule.judge(schedule.run("c2", shown=0.7)) == schedule.alerts == []
    (change,) = list_changes(home.db)
    assert change.standing == "a change in how coldlap measures"


def test_creep_is_confirmed_whole_and_alerted_again_only_after_a_further_loss(
    phone, schedule, monkeypatch
):
    monkeypatch.setattr("coldlap.experiments.confirm._arrivals", lambda *_: ())  # Only for speed.

    def creep(first, last):
        for at in range(first, last):
            run = schedule.run(f"c{at}", 1.003**at)
        return [each for each in schedule.judge(run) if each.shape == "creep"]

    (first,) = creep(0, 60)
    assert first.confirmation.ratio == pytest.approx(1.19, abs=0.02)
    assert "little by little" in schedule.alerts[0]
    assert creep(60, 66) == []
    (second,) = creep(66, 90)
    assert (second.confirmation.ratio, len(schedule.alerts)) == (pytest.approx(1.3, abs=0.03), 2)


def test_a_slower_build_is_found_although_its_series_is_too_noisy_to_show_it(phone, schedule):
    for _ in range(10):
        schedule.run("old", noise=0.3)
    (change,) = schedule.judge(schedule.run("new", 1.2, shown=0.99, noise=0))
    assert (change.is_open_regression, change.ratio) == (True, pytest.approx(1.2, abs=0.02))
