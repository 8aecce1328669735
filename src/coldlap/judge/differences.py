"""Lists the ways in which two results were not taken alike."""

from collections.abc import Iterable, Iterator
from statistics import median_low

from coldlap.core.change import Difference, Standing
from coldlap.core.lap import Condition, ConditionRead, Lap
from coldlap.core.result import Result
from coldlap.core.runtime import Build

UNKNOWN = "unknown"
INPUTS = "inputs fed"
LOAD_MODE = "load mode"
PROCEDURE = "way of measuring"
_EXPLAINING: dict[str, Standing] = {
    INPUTS: "inputs",
    LOAD_MODE: "load_mode",
    PROCEDURE: "procedure",
}
_NOTABLE_SHARE = 0.05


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
        Difference(what=what, before=each.in_words, after=now[what].in_words)
        for what, each in was.items()
        if what in now and abs(each.value - now[what].value) > each.about.notable
    ]
    return tuple(found)


def explained_by(found: Iterable[Difference]) -> Standing | None:
    """The standing of a change that these differences explain, if its software does not."""
    listed = {each.what for each in found}
    return next((standing for what, standing in _EXPLAINING.items() if what in listed), None)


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
        yield PROCEDURE, f"version {result.procedure}"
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


def _inputs_in_words(result: Result) -> str:
    """Stock runners feed ones, as the host did before results recorded their inputs."""
    if not result.inputs_sha256:
        return "ones"
    return f"{', '.join(map(str, result.inputs))} ({result.inputs_sha256[:8]})"


def _readings(result: Result) -> dict[str, ConditionRead]:
    """The middle reading of each condition, over the laps that count."""
    found: dict[str, list[ConditionRead]] = {}
    for each in (r for lap in result.laps if not lap.marks for r in _lap_readings(lap)):
        found.setdefault(each.name, []).append(each)
    middles = {name: median_low(each.value for each in own) for name, own in found.items()}
    return {name: own[0]._replace(value=middles[name]) for name, own in found.items()}


def _lap_readings(lap: Lap) -> Iterator[ConditionRead]:
    yield from lap.before.readings
    if lap.other_cores is not None:
        yield ConditionRead("other_cores", Condition("", notable=0.3), lap.other_cores)
    figures = {f"{name} MHz": khz / 1000 for name, khz in lap.before.clocks_khz.items()}
    figures |= {f"ms of the fixed workload ({kind})": ms for kind, ms in lap.check_ms.items()}
    for name, value in figures.items():
        yield ConditionRead(name, Condition("", notable=_NOTABLE_SHARE * value), value)
