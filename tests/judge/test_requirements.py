import re
from datetime import timedelta
from itertools import cycle

import pytest

from coldlap.core.errors import InputError
from coldlap.core.metric import Estimate
from coldlap.core.pool import Sampling
from coldlap.core.program import Program
from coldlap.core.requirement import Requirement, requirements_in
from coldlap.core.result import Run
from coldlap.judge.outcomes import Gate
from coldlap.judge.requirements import check, checks_of
from coldlap.lab.lab import Lab
from coldlap.measure.strategies import UntilPrecise
from coldlap.orchestrate.alerts import judge_run
from coldlap.store.results import save_results
from tests.measure.driving import drive
from tests.support.cli import coldlap_here
from tests.support.results import NOON, a_result

LATENCY = {"latency_ms": Estimate(median=10, low=9, high=12)}
QUALITY = {"metric": "top1", "value": 0.92, "low": 0.85, "high": 0.96, "samples": 100}
PROGRAM = Program(path="p", sha256="0", bytes=3_000_000, weights="seeded", quality=QUALITY)


@pytest.mark.parametrize(
    ("text", "read"),
    [
        (" P90_MS <= 20 ms", "p90_ms<=20"),
        ("quality≥90%", "quality>=0.9"),
        ("size_mb<1e3MB", "size_mb<1000"),
    ],
)
def test_a_requirement_is_read_as_people_write_it(text, read):
    assert list(map(str, requirements_in([text]))) == [read]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("p90_ms", "keep the quotes"),
        ("p90_ms=20", "cannot be read as a requirement"),
        ("p90_ms<nan", "cannot be read as a requirement"),
        ("p90_ms<2s", "ends in a unit"),
        ("p90ms<20", "Did you mean 'p90_ms'"),
    ],
)
def test_a_wrong_requirement_is_refused(text, words):
    with pytest.raises(InputError, match=words):
        requirements_in([text])


@pytest.mark.parametrize(
    ("text", "outcome", "words"),
    [
        ("latency_ms<13", "met", "is met"),
        ("latency_ms<8", "broken", "latency_ms is 10.0 (9.00–12.0), and the limit is 8."),
        ("latency_ms<11", "unsure", "counts as met by its estimate"),
        ("latency_ms<11", "unsure", "About 24 laps would settle it."),
        ("latency_ms<9.5", "broken", "counts as broken by its estimate"),
        ("p99_ms<9", "broken", "It takes 200 samples a lap"),
        ("size_mb<=3", "met", "size_mb is 3.00,"),
        ("quality>=0.9", "unsure", "About 1225 evaluation samples"),
    ],
)
def test_a_requirement_is_judged_by_its_interval(text, outcome, words):
    found = check(Requirement.parse(text), LATENCY, 6, PROGRAM)
    assert (found.gate_outcome, words in found.in_words) == (outcome, True), found.in_words
    assert Gate().status([outcome]) == 3 * (outcome == "broken")
    assert Gate(fail_if_unsure=True).status([outcome]) == 3 * (outcome != "met")


def test_an_untrusted_figure_settles_nothing():
    (found,) = checks_of(a_result(trusted=False), requirements_in(["latency_ms<100"]))
    assert found.outcome == "unsure"


def test_laps_go_on_while_they_can_settle_a_requirement():
    def laps_for(*texts):
        values = cycle([10, 10.1, 10.02, 10.03, 10.04, 10.05])
        strategy = UntilPrecise(Sampling(), requirements_in(texts))
        return sum(map(len, drive(strategy, lambda _: next(values))))

    assert (laps_for(), laps_for("latency_ms<20"), laps_for("latency_ms<10.035")) == (6, 6, 30)
    assert 6 < laps_for("latency_ms<10.07") < 30


def test_a_report_gates_on_requirements_and_gives_the_figures(home):
    noise = PROGRAM.but(calibration="noise")
    save_results(home.db, [a_result(metrics=LATENCY, program=noise)])
    broken = coldlap_here("report", "--run", "run", "--require", "latency_ms<8")
    assert (broken.status, "1 broken" in broken.out) == (3, True)
    for words in ("10.0 ms (9.00–12.0)", "calibrated on noise"):
        assert words in broken.out
    unsure = ("report", "--run", "run", "--require", "latency_ms<11")
    assert [coldlap_here(*unsure).status, coldlap_here(*unsure, "--fail-if-unsure").status] == [
        0,
        3,
    ]
    assert coldlap_here("report", "--require", "latency_ms<11").status == 3

    save_results(home.db, [a_result(model="new", status="failed", trusted=False, metrics={})])
    failed = coldlap_here(*unsure, "--json")
    assert (failed.status, failed.json["newly_added"]) == (
        1,
        ["mv3 xnnpack_q8 threads=4 on pixels"],
    )


def test_a_scheduled_run_alerts_once_each_time_a_requirement_breaks(lab, home):
    alerts = []
    for hour, latency in enumerate([5, 20, 20, 10, 20, 5, 20]):
        figures = {"latency_ms": Estimate(median=latency, low=latency - 2, high=latency + 2)}
        result = a_result(metrics=figures, ended_at=NOON + timedelta(hours=hour))
        result = result.but(requirements=checks_of(result, requirements_in(["latency_ms<11"])))
        # Neither a pull request's run nor one by hand, which tell nobody, may silence the alert.
        early = result.but(ended_at=result.ended_at - timedelta(minutes=1))
        others = [early.but(id=f"{hour}{b}", labels={"branch": b}) for b in ("main", "pull/7/head")]
        save_results(home.db, [*others, result])
        run = Run(run="run", results=[result])
        judge_run(Lab(lab), home, run, lambda *told, at=hour: not alerts.append((at, *told)))
    assert [each[0] for each in alerts] == [1, 6]
    assert "latency_ms is 20.0 (18.0–22.0), and the limit is 11" in alerts[0][2]


def test_a_run_takes_the_samples_for_a_tail_and_exits_with_3_when_it_is_broken(exported):
    exported("tiny")
    done = coldlap_here("run", "tiny", "--require", "p99_ms<0.0001", "--require", "size_mb<5")
    assert (done.status, "size_mb<5 is met" in done.out) == (3, True)
    assert re.search(r"p99_ms is [\d.]+ \([\d.]+–[\d.]+\), and the limit is 0.0001", done.out)


def test_a_requirement_on_no_metric_is_refused_before_any_work(lab, home):
    done = coldlap_here("run", "tiny", "--require", "speed>3")
    assert (done.status, "Unknown metric in the requirement speed>3" in done.err) == (2, True)
    assert not (home.path / "programs").exists()
