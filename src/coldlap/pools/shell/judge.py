"""Decides whether a lap can be believed, from what its device did meanwhile."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import median
from typing import NamedTuple

from coldlap.leases.readiness import THROTTLED, gauge_of
from coldlap.pools.shell.readings import Cluster, Snapshot, Tags, read_snapshot
from coldlap.pools.shell.settings import ShellPool

_MAX_OFF_CLOCK = 0.01
_LEAST_FOR_DRIFT = 15


class Evidence(NamedTuple):
    before: Snapshot
    after: Snapshot
    samples_ms: Sequence[float]
    targets_khz: dict[str, int]
    """The frequency at which each cluster was locked."""
    cores: frozenset[int] | None
    """Those to which the runner was pinned."""
    fixed: bool
    """Whether Android granted its fixed performance mode."""
    bus_targets: Mapping[str, int] = {}
    """The frequency at which each memory or cache clock was locked."""

    def used_clusters(self) -> Iterator[tuple[str, Cluster, Cluster]]:
        for name, after in self.after.clusters.items():
            if self.cores is None or self.cores.intersection(after.cores):
                yield name, self.before.clusters.get(name, after), after

    def unpinned_clusters(self) -> list[str] | None:
        """Names the clusters in use that could change frequency, or None if that is not told."""
        clusters = list(self.used_clusters())
        if not clusters or not all(after.min_khz and after.max_khz for *_, after in clusters):
            return None
        # A maker's service acts on the mode a moment later, so either reading will do.
        return [
            name
            for name, *readings in clusters
            if not any(each.min_khz and each.min_khz == each.max_khz for each in readings)
        ]


def read_evidence(tags: Tags, samples_ms: Sequence[float] = ()) -> Evidence:
    def targets(tag: str) -> dict[str, int]:
        pairs = (word.partition("=") for word in tags.words(tag))
        return {name: int(frequency) for name, _, frequency in pairs}

    mask = int(tags.text("mask") or "0", 16)
    return Evidence(
        before=read_snapshot(tags, "before"),
        after=read_snapshot(tags, "after"),
        samples_ms=samples_ms,
        targets_khz=targets("targets"),
        cores=frozenset(core for core in range(mask.bit_length()) if mask >> core & 1) or None,
        fixed=tags.text("fixed") == "granted",
        bus_targets=targets("buses"),
    )


def marks_of(evidence: Evidence, pool: ShellPool) -> tuple[str, ...]:
    clocks = _off_lock(evidence) if pool.clocks.mode == "locked" else _capped(evidence, pool)
    # A lock that held proves the clock, unless the firmware overrules it unseen.
    states = (e.conditions for e in (evidence.before, evidence.after))
    if pool.clocks.mode == "locked":
        states = (each.but(battery_saver=None) for each in states)
    causes = dict.fromkeys(f"slowed: {cause}" for each in states for cause in each.causes)
    return (
        *_hot(evidence, pool),
        *causes,
        *clocks,
        *_drifting(evidence.samples_ms, pool.max_drift),
    )


def marks_at_start(evidence: Evidence) -> tuple[str, ...]:
    """Those of a lap that works without rest. What its own heat brings about is its result."""
    return tuple(f"slowed: {cause}" for cause in evidence.before.conditions.causes)


def _sensor_notes(evidence: Evidence, pool: ShellPool) -> Iterator[str]:
    gauge = gauge_of(evidence.before.conditions, pool.cooldown.sensors)
    if gauge is None and (rest_s := pool.cooldown.blind_rest_s):
        yield f"No sensor could be read, so the rest was timed: {rest_s:g} s."
    elif gauge is None:
        yield "No sensor could be read, so laps did not rest. To rest, set cooldown.blind_rest_s."
    elif gauge.overrules_skin:
        yield "The skin's sensor may be stuck, so cooling went by the far warmer battery's."
    elif gauge.sensor == "battery":
        yield "This phone has no skin temperature, so cooling went by the battery's, which lags."


def notes_of(evidence: Evidence, pool: ShellPool) -> Iterator[str]:
    yield from _sensor_notes(evidence, pool)
    kinds = {each.top_khz for each in evidence.after.clusters.values()}
    if pool.clocks.cores == "big" and evidence.cores is None and len(kinds) > 1:
        yield f"The runner was not pinned: the {pool.noun} has too few big cores for its threads."
    if evidence.targets_khz and not all(after.ticks for *_, after in evidence.used_clusters()):
        yield "This kernel keeps no time_in_state, so the lock was checked only before and after."
    if pool.clocks.stop_thermal_daemons:
        yield "The phone's thermal daemons were stopped, as the pool's file asks."
    if pool.clocks.mode == "fixed" and evidence.fixed:
        yield from _fixed_mode_notes(evidence)
    for name, target in evidence.bus_targets.items():
        if evidence.before.conditions.bus_clocks.get(name) != target:
            yield f"The memory clock {name} could not be locked. Expect decoding to vary more."


def _fixed_mode_notes(evidence: Evidence) -> Iterator[str]:
    """Doubts the mode, which Android accepts whether or not the maker gave it any effect."""
    if (unpinned := evidence.unpinned_clusters()) is None:
        yield "No clock can be read, so the fixed performance mode is unproven. Use 'clocks: free'."
    elif unpinned:
        yield f"The fixed performance mode left {', '.join(unpinned)} free. Use 'clocks: free'."


def _hot(evidence: Evidence, pool: ShellPool) -> Iterator[str]:
    cooldown = pool.cooldown
    gauge = gauge_of(evidence.after.conditions, cooldown.sensors)
    if gauge and gauge.celsius > cooldown.hot_c:
        yield f"hot: {gauge.sensor} ended at {gauge.celsius:.1f} °C, above {cooldown.hot_c:g} °C"
    if gauge is None and gauge_of(evidence.before.conditions, cooldown.sensors):
        yield "the temperature could not be read after the lap"
    status = max(each.conditions.thermal_status or 0 for each in (evidence.before, evidence.after))
    if status > cooldown.max_thermal_status:
        yield f"{THROTTLED}: Android reported thermal status {status}"


def _off_lock(evidence: Evidence) -> Iterator[str]:
    used = list(evidence.used_clusters())
    if not used or any(name not in evidence.targets_khz for name, *_ in used):
        yield "the clocks were not locked: the device lists no frequencies; use 'clocks: free'"
        return
    for name, before, after in used:
        khz = evidence.targets_khz[name]
        spent = {each: ticks - before.ticks.get(each, 0) for each, ticks in after.ticks.items()}
        total = sum(spent.values())
        off = 1 - spent.get(khz, 0) / total if total else 0
        if off > _MAX_OFF_CLOCK:
            yield f"off its clock: {name} spent {off:.0%} of the lap away from {khz // 1000} MHz"
        elif {before.now_khz, after.now_khz} != {khz}:
            yield f"off its clock: {name} did not read back {khz // 1000} MHz"
    before_lap, after_lap = evidence.before.conditions, evidence.after.conditions
    for name, target in evidence.bus_targets.items():
        if before_lap.bus_clocks.get(name) == target != after_lap.bus_clocks.get(name):
            yield f"off its clock: the memory clock {name} left {target}"


def _capped(evidence: Evidence, pool: ShellPool) -> Iterator[str]:
    """A phone can cap its cores while its thermal status is still 0."""
    if pool.clocks.mode == "fixed" and not evidence.fixed:
        yield "this phone has no fixed performance mode (Android 11 brought it); use 'clocks: free'"
    if limiters := sorted({*evidence.before.limiters, *evidence.after.limiters}):
        yield f"{THROTTLED}: {', '.join(limiters)} capped the CPU"
        return
    ceilings, least = evidence.after.conditions.ceilings_percent, pool.clocks.min_ceiling
    for name, before, after in evidence.used_clusters():
        if before.max_khz and after.max_khz and after.max_khz < before.max_khz:
            yield f"{THROTTLED}: the ceiling of {name} fell to {after.max_khz // 1000} MHz"
        elif pool.clocks.mode == "free" and name in ceilings and ceilings[name] < least:
            yield (
                f"capped: {name} is held to {ceilings[name]:.0f} % of its top frequency. Check the "
                f"{pool.noun}'s power mode, or lower clocks.min_ceiling if that is meant"
            )


def _drifting(samples_ms: Sequence[float], max_drift: float) -> Iterator[str]:
    if len(samples_ms) >= _LEAST_FOR_DRIFT:
        third = len(samples_ms) // 3
        first_ms, last_ms = median(samples_ms[:third]), median(samples_ms[-third:])
        if abs(last_ms - first_ms) > max_drift * first_ms > 0:
            yield f"drifting: its last third took {last_ms / first_ms - 1:+.0%} against its first"
