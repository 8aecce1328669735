"""Lists the ways in which two results were not taken alike."""

from collections.abc import Iterable, Iterator
from statistics import median

from coldlap.core.change import Difference
from coldlap.core.lap import CONDITIONS, Lap
from coldlap.core.result import Result
from coldlap.core.runtime import Build

UNKNOWN = "unknown"
INPUTS = "inputs fed"
LOAD_MODE = "load mode"
_NOTABLE = {name: each.notable for name, each in CONDITIONS.items()} | {"other_cores": 0.3}
_NOTABLE_CLOCK = 0.05


def differences(before: Result, after: Result) -> tuple[Difference, ...]:
    old, new = dict(_facts(before)), dict(_facts(after))
    found = [
        Difference(what=what, before=old.get(what, UNKNOWN), after=new.get(what, UNKNOWN))
        for what in old | new
        if old.get(what) != new.get(what)
    ]
    if before.runner and after.runner and before.runner != after.runner:
        found.append(Difference(what="runner", before=before.runner, after=after.runner))
    if _load_modes_differ(before, after) and "load_mode" not in {each.what for each in found}:
        modes = [each.load_mode or "the runner's own" for each in (before, after)]
        found.append(Difference(what=LOAD_MODE, before=modes[0], after=modes[1]))
    was, now = _readings(before), _readings(after)
    found += [
        Difference(what=what, before=f"{was[what]:.4g}", after=f"{now[what]:.4g}")
        for what in was
        if what in now
        and abs(was[what] - now[what]) > _NOTABLE.get(what, _NOTABLE_CLOCK * was[what])
    ]
    return tuple(found)


def inputs_differ(found: Iterable[Difference]) -> bool:
    return any(each.what == INPUTS for each in found)


def load_mode_differs(found: Iterable[Difference]) -> bool:
    return any(each.what == LOAD_MODE for each in found)


def build_in_words(build: Build) -> str:
    known = (build.name, build.version, build.commit and f"at {build.commit[:12]}")
    return f"{' '.join(filter(None, known))} ({build.sha256[:8]})"


def _load_modes_differ(*results: Result) -> bool:
    """Where no mode is recorded, the runner used its own, which maps no language model unlocked."""
    modes = {each.load_mode for each in results}
    is_language = any(each.program and each.program.tokenizer for each in results)
    return len(modes - {None}) > 1 or (is_language and modes == {None, "mmap"})


def _facts(result: Result) -> Iterator[tuple[str, str]]:
    if result.build:
        yield "runtime", build_in_words(result.build)
    if result.program:
        yield "program", result.program.sha256[:12]
        yield from ((f"exported with {k}", v) for k, v in result.program.versions.items())
        if not result.program.tokenizer:
            yield INPUTS, _inputs_in_words(result)
    if result.labels.commit:
        yield "commit", result.labels.commit[:12]
    yield "pool", result.pool
    yield "clocks", result.clocks
    yield from ((name, str(value)) for name, value in result.params.items())
    if unit := result.unit:
        yield from {"device": unit.id, "product": unit.product, "OS": unit.os}.items()
        yield from unit.fingerprint.items()
    for state in ("charging", "screen_on") if result.laps else ():
        if (value := getattr(result.laps[0].before, state)) is not None:
            yield state, "yes" if value else "no"


def _inputs_in_words(result: Result) -> str:
    """Stock runners feed ones, as the host did before results recorded their inputs."""
    if not result.inputs_sha256:
        return "ones"
    return f"{', '.join(map(str, result.inputs))} ({result.inputs_sha256[:8]})"


def _readings(result: Result) -> dict[str, float]:
    laps = [dict(_lap_readings(lap)) for lap in result.laps if not lap.marks]
    names = dict.fromkeys(name for lap in laps for name in lap)
    return {name: median(lap[name] for lap in laps if name in lap) for name in names}


def _lap_readings(lap: Lap) -> Iterator[tuple[str, float]]:
    values = lap.before.model_dump() | {"other_cores": lap.other_cores}
    yield from ((name, value) for name in _NOTABLE if (value := values[name]) is not None)
    yield from ((f"{name} MHz", khz / 1000) for name, khz in lap.before.clocks_khz.items())
