"""`coldlap doctor`: checks the set-up, takes trial laps, and writes an archive for a bug report."""

import getpass
import json
import platform
import re
import shutil
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from pathlib import Path

from coldlap import __version__
from coldlap.core.addresses import without_secrets
from coldlap.core.base import Params
from coldlap.core.errors import ColdlapError, DeviceError, ProgramError
from coldlap.core.finding import Finding
from coldlap.core.job import Workload
from coldlap.core.lease import Claim
from coldlap.core.model import Input, Model, Source
from coldlap.core.pool import Pool
from coldlap.core.runtime import INSTALLED
from coldlap.core.words import counted, span
from coldlap.lab.lab import Lab
from coldlap.lab.preview import readiness_of
from coldlap.lab.runtimes import choose, resolve_runtime
from coldlap.lab.schedules import plan_of, rhythm_of, schedule_fit
from coldlap.measure.loop import Measurement
from coldlap.measure.programs import export
from coldlap.measure.strategies import Batch
from coldlap.pools.base import Tried
from coldlap.pools.kinds import driver_for
from coldlap.runners.base import runner_of
from coldlap.runtimes.python import environment_of
from coldlap.store import outbox
from coldlap.store.buckets import bucket_at
from coldlap.store.home import Home
from coldlap.store.series import silent
from coldlap.system.files import replacing

_ALWAYS_PRIVATE = re.compile(
    r"arn:aws:[^\s\"']+"
    r"|(?<![\w.])(?:\d{1,3}\.){3}\d{1,3}(?![\w.]*\w)"  # An IPv4 address.
    r"|\b(?:[0-9a-f]{2}:){5}[0-9a-f]{2}\b"  # A network card's.
    r"|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"  # A UUID.
    r"|[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}\b",
    re.IGNORECASE,
)
_SERIAL_FIELD = re.compile(r"(serial[\w .]{0,20}[\]\"]? ?[:=] ?)[^\n,]+", re.IGNORECASE)
TRIAL_MODEL = Model(
    name="doctor",
    source=Source(function=f"{Path(__file__).parent / 'export/child/trial.py'}:build"),
    weights="seeded",
    inputs=(Input(shape=(1, 32, 96, 96)),),
    configs=("xnnpack_fp32",),
)
_LOW_DISK_GB = 5


def checkup(
    lab: Lab, home: Home, pools: Sequence[str] | None = None, spend: bool = False
) -> Iterator[Finding]:
    """Checks the named pools in depth, or else the whole set-up and the host.

    Nothing runs on a pool that costs money unless `spend` allows it.
    """
    if chosen := [lab.pool(name) for name in pools or ()]:
        checks = (_guarded(pool.name, _pool, lab, home, pool, spend) for pool in chosen)
        findings = list(chain(*checks))
        yield from findings
        yield from _guarded("schedules", schedule_fit, lab, home, pools)
        yield from _guarded("archive", _archive, lab, home, chosen, findings)
        return
    yield from _guarded("lab", _lab, lab)
    yield from _guarded("ExecuTorch", _executorch)
    yield from _guarded("store", _store, home)
    yield from _guarded("publishing", _publishing, home)
    if not lab.problems:
        yield from _guarded("deployments", _deployments, lab, home)


class Trials:
    """Takes a driver's trial laps. The trial program is exported only once a lap needs it."""

    def __init__(self, home: Home, pool: Pool, make_workload: Callable[[], Workload]) -> None:
        self._home, self._pool, self._make_workload = home, pool, make_workload

    @cached_property
    def _workload(self) -> Workload:
        return self._make_workload()

    def __call__(
        self, device: str | None = None, pool: Pool | None = None, *, in_turns: bool = False
    ) -> Tried:
        claim, batch = Claim(holder="coldlap doctor", only=device), Batch([[0]])
        if in_turns:
            if not runner_of(self._workload).abilities.turns:
                return Tried()
            batch = Batch([[0, 0]], in_turns=True)
        trial = Measurement(self._home, pool or self._pool, claim, [self._workload])
        trial.driver.attempts, error = 1, None
        try:
            trial.run(lambda batches, _: None if batches else batch)
        except (DeviceError, ProgramError) as failure:
            error = str(failure)
        laps = trial.laps if trial.takes_turns or not in_turns else []
        return Tried(laps, trial.device, error, trial.driver.raw_output())


def write_archive(path: Path, findings: Sequence[Finding], private: Iterable[str]) -> None:
    """Writes the findings for a bug report, with no serial, address or name in them."""
    hide = _hiding([*private, *_names_here()])
    listed = []
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, finding in enumerate(findings, 1):
            shown = finding.but(subject=hide(finding.subject), detail=hide(finding.detail))
            raw = f"raw/{number}.txt" if finding.raw else None
            listed.append(shown.model_dump() | {"raw": raw})
            if raw:
                archive.writestr(raw, hide(finding.raw))
        about = {"coldlap": __version__, "host": platform.platform(), "findings": listed}
        archive.writestr("findings.json", json.dumps(about, indent=1, ensure_ascii=False))


def _hiding(words: Iterable[str]) -> Callable[[str], str]:
    """Each word becomes the same number everywhere, so that two devices can still be told apart."""
    ordered = sorted({word.strip() for word in words} - {"", "/"}, key=lambda it: (-len(it), it))
    numbers = {word: number for number, word in enumerate(ordered, 1)}
    any_word = re.compile(rf"(?<![^\W_])(?:{'|'.join(map(re.escape, ordered))})(?![^\W_])")

    def hide(text: str) -> str:
        text = any_word.sub(lambda found: f"<name {numbers[found[0]]}>", without_secrets(text))
        return _SERIAL_FIELD.sub(r"\1<hidden>", _ALWAYS_PRIVATE.sub("<hidden>", text))

    return hide


def _names_here() -> set[str]:
    names = {platform.node(), platform.node().partition(".")[0], str(Path.home())}
    with suppress(KeyError, OSError):
        names.add(getpass.getuser())
    return names - {"root", "localhost"}  # These name nobody, and findings need the words.


def _guarded(
    subject: str, check: Callable[..., Iterator[Finding]], *arguments: object
) -> Iterator[Finding]:
    try:
        yield from check(*arguments)
    except ColdlapError as error:
        yield Finding(subject=subject, status="problem", detail=str(error))


def _ok(subject: str, detail: str) -> Finding:
    return Finding(subject=subject, status="ok", detail=detail)


def _warning(subject: str, detail: str) -> Finding:
    return Finding(subject=subject, status="warning", detail=detail)


def _lab(lab: Lab) -> Iterator[Finding]:
    for problem in lab.problems:
        yield Finding(subject="lab", status="problem", detail=problem)
    things = {"model": len(lab.models), "pool": len(lab.pools), "runtime": len(lab.runtimes)}
    if not lab.problems:
        yield _ok("lab", f"{lab.root}: {', '.join(counted(v, k) for k, v in things.items())}")


def _executorch() -> Iterator[Finding]:
    versions = environment_of(None).versions
    listed = ", ".join(f"{name} {version}" for name, version in versions.items())
    yield _ok(f"runtime {INSTALLED}", listed)


def _store(home: Home) -> Iterator[Finding]:
    yield _ok("store", home.db.name)
    if (free_gb := shutil.disk_usage(home.path).free / 2**30) < _LOW_DISK_GB:
        yield _warning("disk", f"{free_gb:.1f} GB free in {home.path}. Try `coldlap cache prune`.")
    for each in silent(home.db):
        detail = f"No trusted result for {span(each.silent_s)}. See the runs of {each.deployment}."
        yield _warning(each.title, detail)


def _publishing(home: Home) -> Iterator[Finding]:
    for subject, url in (("publishing", home.publish_url), ("shared programs", home.programs_url)):
        if url:
            bucket_at(url).has("v3")
            yield _ok(subject, url)
    waiting, error = outbox.backlog(home.db)
    if waiting:
        detail = f"{counted(waiting, 'file')} to send. {error or ''} The next run tries again."
        yield _warning("outbox", detail)


def _deployments(lab: Lab, home: Home) -> Iterator[Finding]:
    held_up: dict[str, list[str]] = defaultdict(list)
    left_out: dict[str, list[str]] = defaultdict(list)
    for deployment in lab.deployments.values():
        rhythm_of(lab, deployment)
        planned = plan_of(lab, home, deployment)
        missing: list[str] = []
        if planned:
            _, missing, skipped = readiness_of(lab, home, deployment, planned)
            for reason in () if missing else skipped:
                left_out[reason].append(deployment.name)
        for lack in missing:
            held_up[lack].append(deployment.name)
        if not missing:
            state = "paused by its file" if deployment.paused else "ready"
            yield _ok(f"deployment {deployment.name}", state)
    for lack, names in held_up.items():
        yield _warning("not set up", f"{lack} Until then, paused: {', '.join(names)}.")
    for reason, names in left_out.items():
        yield _warning("skipped", f"{reason} Until then, skipped in: {', '.join(names)}.")
    for pool in lab.pools.values():
        if pool.abilities.this_machine:
            yield from driver_for(pool, home).checkup()
    yield from schedule_fit(lab, home)


def _pool(lab: Lab, home: Home, pool: Pool, spend: bool) -> Iterator[Finding]:
    driver, findings = driver_for(pool, home), []
    for finding in driver.checkup():
        findings.append(finding)
        yield finding
    usable = not findings or any(each.status == "ok" for each in findings)
    runtime, runner = choose(lab, pool)
    if runtime.from_wheel and (not usable or driver.missing_setup()):
        return  # A toolchain is too much to fetch for a pool that has no device.
    build = resolve_runtime(runtime, home, pool)
    about = f"build {build.sha256[:12]}, commit {build.commit or 'unknown'}"
    yield _ok(f"runtime {build.name}", about)

    def workload() -> Workload:
        order = lab.export(TRIAL_MODEL, "xnnpack_fp32", "seeded", {})
        program = export(home, order.but(python=build.export_python))
        params: Params = {"threads": pool.threads} if runner.abilities.lap_params else {}
        return Workload(program=program, build=build, runner=runner.name, params=params)

    if pool.abilities.paid and not spend:
        mend = "Add --spend to try its open assumptions in a short paid run."
        yield _ok(f"{pool.name} trial", f"Nothing was run, since that costs money. {mend}")
    elif usable:
        yield from driver.trial(Trials(home, pool, workload))


def _archive(
    lab: Lab, home: Home, pools: Sequence[Pool], findings: Sequence[Finding]
) -> Iterator[Finding]:
    private = [word for pool in pools for word in driver_for(pool, home).private_words()]
    path = home.path / "doctor" / "report.zip"
    write_archive(path, findings, [*private, str(lab.root), str(home.path)])
    advice = f"Serials and names are left out. To a report, attach {path}"
    outcomes = [each.held for each in findings if each.assumption]
    held = f"{outcomes.count(True)} of {counted(len(outcomes), 'assumption')} held. "
    yield _ok("archive", held * bool(outcomes) + advice)
