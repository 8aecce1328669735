"""Measures two sides against each other, and stores the comparison however it ends."""

import uuid
from collections.abc import Iterator, Sequence

from coldlap.core.base import describe
from coldlap.core.comparison import Comparison, Pair, Purpose, Side, StoppingRule
from coldlap.core.errors import DeviceError, InputError, ProgramError
from coldlap.core.job import Labels
from coldlap.core.lap import Lap
from coldlap.core.lease import Claim
from coldlap.core.pool import Device, Pool
from coldlap.core.words import counted
from coldlap.judge.ratios import all_ratios, deciding, pairs_of
from coldlap.judge.requirements import least_iterations
from coldlap.measure.loop import Measurement
from coldlap.measure.strategies import ENOUGH_PAIRS, Paired
from coldlap.store import jobs
from coldlap.store.changes import discard_unfinished, save_comparison, unfinished_comparisons
from coldlap.store.home import Home
from coldlap.system.clock import now

HOST_BUDGET_S = 30
DEVICE_BUDGET_S = 1800


def compare_sides(
    home: Home,
    pool: Pool,
    a: Side,
    b: Side,
    rule: StoppingRule,
    *,
    purpose: Purpose = "asked",
    scheduled: bool = False,
    labels: Labels | None = None,
    run: str | None = None,
) -> Comparison:
    """`run` becomes its id. A `ProgramError` has the side that failed, 0 or 1, as its `slot`."""
    job, at_once = run or uuid.uuid4().hex[:16], pool.abilities.costly_batches
    claim = Claim(holder=f"{b.label} against {a.label}", job=job, scheduled=scheduled)
    least = least_iterations([rule.metric])
    workloads = [side.workload.but(least_iterations=least) for side in (a, b)]
    measurement = Measurement(home, pool, claim, workloads)
    if missing := measurement.driver.missing_setup():
        raise InputError(" ".join(missing))
    notes = list(_about_the_sides(a, b))
    if at_once and rule.budget_s:
        notes.append(f"{pool.name} runs a fixed number of pairs, so it has no budget.")
    rule = rule.but(pairs=rule.pairs or ENOUGH_PAIRS) if at_once else rule

    def outline(device: Device) -> Comparison:
        return Comparison(
            id=job,
            purpose=purpose,
            a=a,
            b=b,
            pool=pool.name,
            device=device,
            margin=rule.margin,
            deciding=(rule.metric,) if rule.metric else (),
            spent_s=measurement.spent_s,
            ended_at=now(),
            notes=tuple(notes),
            labels=labels or Labels(),
        )

    def note_progress(_: Lap) -> None:
        assert measurement.device
        save_comparison(home.db, outline(measurement.device), finished=False)

    close_abandoned(home)
    jobs.forget(home.db, job)
    # A comparison that is repeated after a crash finds its paid run only if the order is the same.
    strategy = Paired(rule, default_budget_s(pool), claim.holder if at_once else job, at_once)
    try:
        device = measurement.run(strategy, note_progress)
        _require_pairs(pairs_of(measurement.laps), rule.pairs if at_once else None)
    except Exception as error:
        discard_unfinished(home.db, job)
        if isinstance(error, ProgramError):
            error.args = (f"Side {'AB'[error.slot or 0]}: {error}",)
        raise
    except BaseException:
        _close_early(home, unfinished_comparisons(home.db, job=job), "It was stopped")
        raise
    if pool.abilities.turns and not measurement.takes_turns:
        notes.append("The sides could not take turns, so each pair is two whole laps.")
    return _close(home, outline(device), rule, [*measurement.earlier_laps, *measurement.laps])


def close_abandoned(home: Home) -> None:
    """Gives the comparisons of this machine's dead processes the verdict of the laps they have."""
    _close_early(home, unfinished_comparisons(home.db), "The process that ran it died")


def default_budget_s(pool: Pool) -> float:
    return HOST_BUDGET_S if pool.abilities.this_machine else DEVICE_BUDGET_S


def _close_early(home: Home, outlines: Sequence[Comparison], why: str) -> None:
    for outline in outlines:
        laps = jobs.laps_of(home.db, outline.id)
        note = f"{why} after {counted(len(laps), 'lap')}. Compare again for a whole measurement."
        rule = StoppingRule(margin=outline.margin, metric=next(iter(outline.deciding), None))
        if all(pair.marks for pair in pairs_of(laps)):
            discard_unfinished(home.db, outline.id)
        else:
            _close(home, outline.but(notes=(*outline.notes, note), stopped=True), rule, laps)


def _close(home: Home, outline: Comparison, rule: StoppingRule, laps: Sequence[Lap]) -> Comparison:
    pairs, notes = pairs_of(laps), outline.notes
    if marks := [pair.marks[0] for pair in pairs if pair.marks]:
        notes = (f"{counted(len(marks), 'marked pair')} did not count: {marks[-1]}.", *notes)
    comparison = outline.but(
        comparisons=all_ratios(pairs, rule, outline.spent_s),
        deciding=deciding(pairs, rule),
        pairs=tuple(pairs),
        laps=tuple(laps),
        notes=notes,
    )
    home.db.patiently(lambda: save_comparison(home.db, comparison))
    return comparison


def _require_pairs(pairs: Sequence[Pair], booked: int | None) -> None:
    if len(pairs) < (booked or 1):
        raise DeviceError(f"The pool gave {len(pairs)} of {booked or 1} pairs. Compare again.")
    if all(pair.marks for pair in pairs):
        raise DeviceError(
            f"No pair met the pool's conditions: {pairs[-1].marks[0]}. Let the device rest."
        )


def _about_the_sides(a: Side, b: Side) -> Iterator[str]:
    sides = a.workload, b.workload
    if len({side.program.weights for side in sides}) > 1:
        yield "The two sides have different kinds of weights."
    if len({(s.program.sha256, s.build.sha256, describe(s.params)) for s in sides}) == 1:
        yield "Both sides are one program on one build. If that is not meant, check each."
