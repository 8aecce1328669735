"""What the stored series alone can tell. Nothing here reserves a device."""

import pytest

from coldlap.core.errors import InputError
from coldlap.core.metric import Estimate
from coldlap.judge.differences import differences
from coldlap.orchestrate.alerts import alert
from coldlap.store.changes import acknowledge, amend_change, find_changes, list_changes
from coldlap.store.results import save_results
from tests.support.results import a_lap, a_result

BOTH = ("mv3", "vit")


def test_a_step_with_no_new_software_is_the_surroundings_and_shows_what_else_changed(
    schedule, home
):
    for at in range(50):
        run = schedule.run("c1", shown=1.1 if at >= 30 else 1, os="13" if at >= 30 else "12")
    (change,) = find_changes(home)
    assert (change.index, change.status) == (30, "surroundings")
    assert [each.in_words for each in change.differences] == ["OS: 12 -> 13"]
    assert "regression" not in change.standing
    assert schedule.judge(run) == schedule.alerts == []


def test_a_step_that_came_with_other_inputs_is_put_down_to_them(schedule, home):
    for at in range(50):
        schedule.inputs = "abcdef12" * 8 if at >= 30 else None
        run = schedule.run("c1", shown=1.4 if at >= 30 else 1)
    (change,) = find_changes(home)
    assert change.standing == "a change in the inputs that were fed"
    assert [(each.before, "abcdef12" in each.after) for each in change.differences] == [
        ("ones", True)
    ]
    assert schedule.judge(run) == schedule.alerts == []


def test_a_step_that_came_with_the_default_load_mode_says_so_and_alerts_nobody(schedule, home):
    schedule.program = schedule.program.but(tokenizer="tokenizer.model")
    for at in range(50):
        schedule.load_mode = "mmap" if at >= 30 else None
        run = schedule.run("c1", shown=1.4 if at >= 30 else 1)
    (change,) = find_changes(home)
    assert change.standing == "a change in the default load mode"
    assert change.details == ["load mode: the runner's own -> mmap"]
    assert schedule.judge(run) == schedule.alerts == []


def test_when_every_model_moves_on_one_unit_the_unit_is_blamed(schedule, home):
    for at in range(90):
        unit = "ABC"[at % 3]
        shown = {"A": 1, "B": 1.2, "C": 1.2 if at >= 50 else 1}[unit]
        schedule.run(f"c{at}", shown=shown, models=BOTH, id=unit)
    steps = [change for change in find_changes(home) if change.p is not None]
    assert [(c.status, c.device, round(c.ratio, 1)) for c in steps] == [("unit", "C", 1.2)] * 2


def test_when_every_unit_moves_the_new_runtime_is_suspected(schedule, home):
    for at in range(60):
        schedule.run(f"c{at}", 1.1 if at >= 30 else 1, models=BOTH, id="AB"[at % 2])
    found = [(c.status, c.index, c.commit) for c in find_changes(home) if c.p is not None]
    assert found == [("suspected", 30, "c30")] * 2


def test_one_result_outside_the_spread_is_suspect_only_if_its_software_is_new(schedule, home):
    for _ in range(12):
        schedule.run("c1")
    schedule.run("c1", shown=1.3)
    assert find_changes(home) == []
    schedule.run("c2", 1.004)
    assert find_changes(home) == []
    schedule.run("c3", 1.1)
    (change,) = find_changes(home)
    assert (change.status, change.commit, change.p) == ("suspected", "c3", None)


def test_metrics_that_move_together_are_one_change_and_untrusted_results_none(schedule, home):
    results = []
    for at in range(60):
        (result,) = schedule.run("c1", shown=1.2 if at >= 30 else 1).results
        load = Estimate(median=result.metrics["latency_ms"].median * 5)
        results.append(
            result.but(id=f"a{at}", model="vit", metrics=result.metrics | {"load_ms": load})
        )
        results.append(result.but(id=f"b{at}", model="hot", trusted=False))
    save_results(home.db, results)
    (change,) = find_changes(home, models=["vit", "hot"])
    assert (change.metric, list(change.also)) == ("latency_ms", ["load_ms"])
    with pytest.raises(InputError, match="Did you mean 'vit'"):
        find_changes(home, models=["vitt"])


def test_an_alert_covers_all_of_a_commit_and_is_repeated_only_until_delivered(
    any_home, schedule, monkeypatch
):
    for slowdown in (1, 1, 1.2):
        schedule.run(f"c{slowdown}", slowdown, models=(*BOTH, "seen"))
    for change in find_changes(any_home):
        amend_change(any_home.db, change, lambda found: found.but(status="confirmed"))
    assert (
        acknowledge(any_home, find_changes(any_home, ["seen"])[0].id, "Kim").acknowledged_by
        == "Kim"
    )

    def die(*_):
        raise SystemExit

    monkeypatch.setattr("coldlap.store.outbox.CLAIM_S", -1)
    with pytest.raises(SystemExit):
        alert(any_home, die)
    assert alert(any_home, lambda *_: False) == []
    assert alert(any_home, schedule.notify) == []
    assert alert(any_home, schedule.notify) == []
    (message,) = schedule.alerts
    assert [model in message for model in (*BOTH, "seen")] == [True, True, False]
    assert sum(change.is_open_regression for change in list_changes(any_home.db)) == 2


def test_a_change_that_cannot_be_measured_again_says_why_and_alerts_nobody(schedule, home, lab):
    (lab / "devices/phones.yaml").write_text("kind: adb")
    schedule.run("c1")
    run = schedule.run("c2", 1.2)
    schedule.program.path.unlink()
    assert schedule.judge(run) == []
    (change,) = list_changes(home.db)
    assert (change.status, "no longer in the cache" in change.note) == ("suspected", True)


def test_readings_differ_only_by_a_gap_that_matters():
    def at(skin_c, battery_c):
        return a_result(laps=[a_lap(before={"skin_c": skin_c, "battery_c": battery_c})])

    assert [each.in_words for each in differences(at(30, 28), at(36, 28.5))] == [
        "skin_c: 30 °C -> 36 °C"
    ]
