"""One launch of the Benchmark app by `launch.sh`, on a desk or in Device Farm.

This finds the app, gives the script its variables, and reads the lap in what it prints.
"""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

from coldlap.core.base import digest
from coldlap.core.errors import DeviceError, InputError, ProgramError
from coldlap.core.finding import Finding, assumption
from coldlap.core.job import Workload
from coldlap.core.lap import Conditions, Lap
from coldlap.core.program import Program
from coldlap.core.runtime import Build
from coldlap.core.words import span
from coldlap.leases.readiness import Cooldown
from coldlap.pools.base import Tried
from coldlap.pools.iphone.tools import IPhone, read_battery, read_details
from coldlap.runners.layout import opened, value_at
from coldlap.runners.schemas import listed
from coldlap.runners.xctest import figures_of, read_cases
from coldlap.runtimes.download import unpack
from coldlap.store.database import Database
from coldlap.store.results import iter_results
from coldlap.system.files import sha256_of

_FIRST_FIELD = 4

SCRIPT = Path(__file__).with_name("launch.sh")
_RECENT_RESULTS = 200
_UDID = re.compile(r"\b(?:[0-9A-F]{8}-[0-9A-F]{16}|[0-9a-f]{40})\b")
_TIMED_OUT = "142"
_PROMPT_NOTE = "The Benchmark app generates up to 50 tokens from its own prompt."
_LIMIT_NOTE = (
    "In the app's copy of the program, get_max_seq_len was lowered by one, so that the app can "
    "generate more than once."
)


class App(NamedTuple):
    path: Path
    """An `.ipa` file or an `.app` folder."""
    xctestrun: bytes


def app_of(build: Build) -> App:
    path = _only_file(build, build.path, "*.ipa", "*.app")
    plan = _only_file(build, build.path, "*.xctestrun", "*.xctestrun.zip")
    if plan.suffix != ".zip":
        return App(path, plan.read_bytes())
    with TemporaryDirectory(prefix="coldlap-") as scratch:
        unpack(plan, Path(scratch), max_bytes=2**24)
        return App(path, _only_file(build, Path(scratch), "*.xctestrun").read_bytes())


def work_key(workload: Workload) -> str:
    """Names the folder in which the app is kept with this program inside, from lap to lap."""
    program = workload.program
    return digest(workload.build.sha256, program.sha256, program.tokenizer_sha256)[:16]


def variables(workload: Workload, cooldown: Cooldown, timeout_s: float) -> dict[str, str]:
    """Returns the script's variables, except the Mac's own: UDID, WORK, APP, XCTESTRUN, SIGN."""
    program, tokenizer = workload.program, workload.program.tokenizer
    values = {
        "METHOD": _method(program),
        "PROGRAM": program.path,
        "PROGRAM_SHA256": program.sha256,
        # The app generates only from a file with "llm" in its name, and older ones want "llama".
        "PROGRAM_NAME": "llm_llama.pte" if tokenizer else "model.pte",
        "TOKENIZER": tokenizer or "",
        "MAX_CENTI_C": round(cooldown.limit_c() * 100),
        "MAX_WAIT_S": math.ceil(cooldown.max_wait_s),
        "POLL_S": cooldown.poll_s,
        "REST_S": cooldown.blind_rest_s,
        "TIMEOUT_S": math.ceil(timeout_s),
    }
    if tokenizer:
        suffix = tokenizer.suffix if tokenizer.suffix in (".bin", ".json") else ".model"
        values["TOKENIZER_NAME"] = f"tokenizer{suffix}"
        values["TOKENIZER_SHA256"] = program.tokenizer_sha256 or sha256_of(tokenizer)
        if limit := _lowered_sequence_limit(program.path):
            values["LIMIT_OFFSET"], values["LIMIT"] = limit
    return {name: str(value) for name, value in values.items()}


def read_launch(text: str, workload: Workload, cooldown: Cooldown) -> Lap:
    try:
        return _lap_in(text, workload, cooldown)
    except (ValueError, ArithmeticError, OSError) as error:
        raise DeviceError("The output of the iPhone's launch is damaged.") from error


def read_phone(text: str) -> IPhone:
    return read_details("\n".join(re.findall(r"^coldlap: detail (.*)$", text, re.M)))


def without_identity(launch: str) -> str:
    """Removes UDIDs, and devicectl's details, which hold the phone's names and its ECID."""
    return _UDID.sub("<hidden>", re.sub(r"^coldlap: detail .*\n", "", launch, flags=re.M))


def about_the_phone(pool: str, tried: Tried, db: Database) -> Iterator[Finding]:
    """Returns what the doctor can settle about an iPhone after a launch that worked."""
    known = tried.device.fingerprint if tried.device else {}
    held = known.keys() >= {"hardware", "os_build"}
    detail = "Results name both." if held else "Results will lack them. Report Xcode's version."
    claim = "devicectl's JSON names the hardware and the build of iOS."
    yield assumption(f"{pool} devicectl", claim, held, detail)
    yield _generating(pool, db)


def _only_file(build: Build, folder: Path, *patterns: str) -> Path:
    """Returns the one match of the first pattern that has any."""
    for pattern in patterns:
        # Archives made on a Mac carry a `._` twin of each file.
        found = [path for path in folder.rglob(pattern) if not path.name.startswith("._")]
        if len(found) > 1:
            names = ", ".join(sorted(str(path.relative_to(folder)) for path in found))
            raise InputError(f"The runtime {build.name} holds {names}. Keep only one of them.")
        if found:
            return found[0]
    raise InputError(
        f"The runtime {build.name} holds no {' or '.join(patterns)}. "
        "Build ExecuTorch's Benchmark app as docs/iphone.md says."
    )


def _method(program: Program) -> Literal["forward", "generate"]:
    return "generate" if program.tokenizer else "forward"


def _lowered_sequence_limit(program: Path) -> tuple[int, int] | None:
    """Returns the file offset of `get_max_seq_len` and a new value for it, if it needs one.

    The app reuses one runner for all its iterations, with a length of 50, and never resets it.
    From ExecuTorch 1.3.1 on, the runner subtracts its position from that length, so the second
    iteration has no tokens left. It does not subtract if `get_max_seq_len` is below
    `get_max_context_len`. That constant only limits the size of a piece of the prompt, so
    `launch.sh` lowers it by one in the app's copy of the program.
    """
    offsets, values = {}, {}
    # A damaged program is left for the app to refuse, with its own words.
    with suppress(ValueError), opened(program) as (root, _):
        for plan in (each for each in listed(root, "ExecutionPlan") if each.OutputsLength()):
            kind, value = value_at(plan, plan.Outputs(0))
            if kind == "Int" and (field := value._tab.Offset(_FIRST_FIELD)):
                offsets[plan.Name()], values[plan.Name()] = value._tab.Pos + field, value.IntVal()
    sequence, context = values.get(b"get_max_seq_len"), values.get(b"get_max_context_len")
    if sequence and context and sequence >= context:
        return offsets[b"get_max_seq_len"], context - 1
    return None


def _lap_in(text: str, workload: Workload, cooldown: Cooldown) -> Lap:
    said = dict(re.findall(r"^coldlap: (\w+) ?(.*)$", text, re.M))
    _check_lab(said, text, cooldown)
    if not (cases := read_cases(text)):
        raise _no_tests(said["status"], text)
    try:
        figures = figures_of(cases, _method(workload.program))
    except ProgramError as error:
        if said["status"] != _TIMED_OUT:
            raise
        raise ProgramError(f"{error} It was ended at the pool's lap_timeout_s.") from None
    before, after = read_battery(said["before"]), read_battery(said["after"])
    blind = f"No temperature could be read, so each lap rested {span(cooldown.blind_rest_s)}."
    notes = {blind: "blind" in said, _PROMPT_NOTE: workload.program.tokenizer}
    notes[_LIMIT_NOTE] = "lowered" in said
    return Lap(
        started_at=datetime.fromtimestamp(int(said["start"]), UTC),
        duration_s=int(said["end"]) - int(said["start"]),
        waited_s=int(said["waited"]),
        samples_ms=figures.samples_ms,
        values=figures.values,
        before=before,
        after=after,
        marks=tuple(_marks(before, after, cooldown)),
        notes=tuple(note for note, holds in notes.items() if holds),
    )


def _check_lab(said: dict[str, str], text: str, cooldown: Cooldown) -> None:
    if "fault" in said:
        raise DeviceError(said["fault"])
    if "hot" in said:
        raise DeviceError(
            f"The iPhone did not cool within {span(cooldown.max_wait_s)}: its battery is at "
            f"{int(said['hot']) / 100:.1f} °C and the limit is {cooldown.limit_c():.1f} °C. "
            "Give it more air, or change cooldown in the pool's file."
        )
    if not {"before", "waited", "start", "status", "end", "after"} <= said.keys():
        raise DeviceError(f"The launch broke off. Its output ends: {text.strip()[-300:]!r}")


def _no_tests(status: str, text: str) -> DeviceError | ProgramError:
    if status == "0":
        return ProgramError(
            "The Benchmark app passed without running a test, so it measured nothing. "
            "It has to be a build that looks for programs in aatp/data."
        )
    causes = re.findall(r"^.*\berror: .*$", text, re.M)
    cause = causes[0][:300] if causes else "It named no cause."
    ended = "ran out of time" if status == _TIMED_OUT else f"ended with status {status}"
    return DeviceError(
        f"xcodebuild {ended} before any test. {cause} "
        "Check that the iPhone is connected and unlocked, and that the app is signed for it."
    )


def _marks(before: Conditions, after: Conditions, cooldown: Cooldown) -> Iterator[str]:
    if after.battery_c is None:
        if before.battery_c is not None:
            yield "the temperature could not be read after the lap"
    elif after.battery_c > cooldown.hot_c:
        yield f"hot: the battery ended at {after.battery_c:.1f} °C, above {cooldown.hot_c:g} °C"


def _generating(pool: str, db: Database) -> Finding:
    """Judges by the pool's last language model, since the doctor's own program is none."""
    subject = f"{pool} language models"
    claim = "The app generates in every iteration, and prints a token rate that can be read."
    for result in [*iter_results(db, pools=[pool], limit=_RECENT_RESULTS, laps=False)][::-1]:
        if result.program and result.program.tokenizer and result.fault != "lab":
            held = "tokens_per_s" in result.metrics
            detail = " ".join([f"See the result {result.id}.", *result.reasons])
            return assumption(subject, claim, held, detail)
    return assumption(subject, claim, None, "Run a language model on this pool, then check again.")
