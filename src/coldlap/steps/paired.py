"""Measures two sides against each other on one leased device, until it knows."""

import logging
import time
import uuid
from collections.abc import Callable
from functools import partial
from random import Random
from typing import Any

from coldlap.core.base import Record, describe
from coldlap.core.comparison import Comparison, Pair, Purpose, Side, StoppingRule
from coldlap.core.errors import DeviceError, InputError, is_worth_another_try
from coldlap.core.job import Labels
from coldlap.core.lease import Claim
from coldlap.core.pool import Pool
from coldlap.core.words import counted
from coldlap.pools.base import Driver, Reserved
from coldlap.pools.host.driver import ReservedHost, fit_together
from coldlap.pools.kinds import driver_for
from coldlap.steps.pairs import Sides, blaming, in_succession, taking_turns
from coldlap.store.home import Home
from coldlap.store.leases import require_live
from coldlap.store.verdicts import save_comparison
from coldlap.system.clock import now, pause
from coldlap.verdicts.ratios import all_ratios, deciding, is_decided, ratios_by_metric

log = logging.getLogger(__name__)

HOST_BUDGET_S = 30
PHONE_BUDGET_S = 1800
ENOUGH_PAIRS = 12
"""What a pool that must know the number beforehand gets, and what a default budget never cuts."""
MOST_PAIRS = 2000
MOST_MARKED_IN_A_ROW = 3
PROGRESS_S = 10


class Occasion(Record):
    """Why a comparison is made."""

    purpose: Purpose = "asked"
    scheduled: bool = False
    labels: Labels = Labels()
    id: str | None = None
    """A comparison that is started again under its id attaches to its paid cloud run."""


def compare_sides(
    home: Home, pool: Pool, a: Side, b: Side, rule: StoppingRule, occasion: Occasion
) -> Comparison:
    """Stores the comparison too. When the lab is at fault it starts afresh on another device."""
    driver = driver_for(pool, home)
    if lacking := driver.missing_setup():
        raise InputError(" ".join(lacking))
    job = occasion.id or uuid.uuid4().hex[:16]
    claim = Claim(holder=f"{b.label} against {a.label}", job=job, scheduled=occasion.scheduled)
    log.info("Comparing %s on %s", claim.holder, pool.name)
    tries_left = driver.attempts
    while True:
        reserved = None
        try:
            with driver.reserve(claim) as reserved:
                comparison = _measured(driver, reserved, job, a, b, rule)
                require_held(home, reserved)
            break
        except DeviceError as error:
            tries_left -= 1
            if not tries_left or not is_worth_another_try(error):
                raise
            log.warning("%s Starting again.", error)
            claim = claim.avoiding(reserved.device.id if reserved else None)
    comparison = comparison.but(purpose=occasion.purpose, labels=occasion.labels)
    save_comparison(home.db, comparison)
    return comparison


def require_held(home: Home, reserved: Reserved) -> None:
    """After a lease is lost, someone else may have used the device."""
    if reserved.lease:
        with home.db.read() as connection:
            require_live(connection, reserved.lease)


def default_budget_s(pool: Pool) -> float:
    return HOST_BUDGET_S if pool.platform == "host" else PHONE_BUDGET_S


def _measured(
    driver: Driver[Any], reserved: Reserved, job: str, a: Side, b: Side, rule: StoppingRule
) -> Comparison:
    sides, notes = (a.workload, b.workload), list[str]()
    # A comparison that is repeated after a crash finds its paid run only if the order is the same.
    chance = Random(job if driver.extendable else f"{a.label} {b.label}")
    # An iPhone installs the app for each batch, and a cloud is paid for each.
    if driver.extendable and driver.pool.platform != "ios":
        take = _finest(reserved, sides, chance, notes)
        start = time.monotonic()
        pairs = until_known(take, rule, default_budget_s(driver.pool), time.monotonic)
    else:
        if rule.budget_s:
            notes.append(f"{driver.pool.name} runs a fixed number of pairs, so it has no budget.")
        start, rule = time.monotonic(), rule.but(pairs=rule.pairs or ENOUGH_PAIRS)
        pairs = in_succession(reserved, sides, rule.pairs or 0, chance)
    spent_s = time.monotonic() - start
    marks = [pair.marks[0] for pair in pairs if pair.marks]
    if not ratios_by_metric(pairs):
        raise DeviceError(f"No pair can be believed: {marks[-1]}. Let the device rest.")
    if marks:
        notes.append(f"{counted(len(marks), 'marked pair')} did not count: {marks[-1]}.")
    if len({side.program.weights for side in sides}) > 1:
        notes.append("The two sides have different kinds of weights.")
    if len({(s.program.sha256, s.build.sha256, describe(s.params)) for s in sides}) == 1:
        notes.append("Both sides are one program on one build. If that is not meant, check each.")
    return Comparison(
        id=job,
        a=a,
        b=b,
        pool=driver.pool.name,
        device=reserved.device,
        margin=rule.margin,
        comparisons=all_ratios(pairs, rule, spent_s),
        deciding=deciding(pairs, rule),
        pairs=tuple(pairs),
        spent_s=spent_s,
        ended_at=now(),
        notes=tuple(notes),
    )


def _finest(
    reserved: Reserved, sides: Sides, chance: Random, notes: list[str]
) -> Callable[[], Pair]:
    if isinstance(reserved, ReservedHost):
        for at, side in enumerate(sides):
            # The import of a runtime takes seconds, which should not come out of the budget.
            with blaming(partial(int, at)):
                next(reserved.laps([side]))
        if fit_together(sides):
            return partial(taking_turns, reserved, sides, chance)
        notes.append("The programs do not fit in memory together, so whole laps took turns.")
    return lambda: in_succession(reserved, sides, 1, chance)[0]


def until_known(
    take: Callable[[], Pair], rule: StoppingRule, default_s: float, clock: Callable[[], float]
) -> list[Pair]:
    """Takes pairs until there is a verdict, or until the next would overrun the budget."""
    pairs: list[Pair] = []
    start = told_at = clock()
    while True:
        pause()
        pairs.append(take())
        spent_s, recent = clock() - start, pairs[-MOST_MARKED_IN_A_ROW:]
        if len(recent) == MOST_MARKED_IN_A_ROW and all(pair.marks for pair in recent):
            return pairs
        believed = sum(not pair.marks for pair in pairs)
        if believed >= (rule.pairs or MOST_PAIRS) or (not rule.pairs and is_decided(pairs, rule)):
            return pairs
        is_bound = rule.budget_s or (not rule.pairs and believed >= ENOUGH_PAIRS)
        if is_bound and spent_s + spent_s / len(pairs) > (rule.budget_s or default_s):
            return pairs
        if clock() - told_at > PROGRESS_S:
            told_at = clock()
            log.info("%s so far", counted(len(pairs), "pair"))
