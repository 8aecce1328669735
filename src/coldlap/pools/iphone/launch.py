"""The variables of `launch.sh`, and the lap in what it prints."""

import math
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from coldlap.core.base import digest
from coldlap.core.errors import DeviceError, ProgramError
from coldlap.core.job import Workload
from coldlap.core.lap import Conditions, Lap
from coldlap.core.program import Program
from coldlap.core.words import span
from coldlap.leases.readiness import Cooldown
from coldlap.pools.iphone.battery import read_battery
from coldlap.pools.iphone.devicectl import IPhone, read_details
from coldlap.pools.iphone.position import lowered_sequence_limit
from coldlap.runners.xctest import figures_of, read_cases
from coldlap.system.files import sha256_of

SCRIPT = Path(__file__).with_name("launch.sh")
_TIMED_OUT = "142"
_PROMPT_NOTE = "The Benchmark app generates up to 50 tokens from its own prompt."
_LIMIT_NOTE = (
    "In the app's copy of the program, get_max_seq_len was lowered by one, so that the app can "
    "generate more than once."
)


def work_key(workload: Workload) -> str:
    """Names the folder in which the app is kept with this program inside, from lap to lap."""
    program = workload.program
    return digest(workload.build.sha256, program.sha256, program.tokenizer_sha256)[:16]


def variables(workload: Workload, cooldown: Cooldown, timeout_s: float) -> dict[str, str]:
    """All but those that depend on the Mac: UDID, WORK, APP, XCTESTRUN and SIGN."""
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
        if limit := lowered_sequence_limit(program.path):
            values["LIMIT_OFFSET"], values["LIMIT"] = limit
    return {name: str(value) for name, value in values.items()}


def read_launch(text: str, workload: Workload, cooldown: Cooldown) -> Lap:
    try:
        return _lap_in(text, workload, cooldown)
    except (ValueError, ArithmeticError, OSError) as error:
        raise DeviceError("The output of the iPhone's launch is damaged.") from error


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
    rest = span(cooldown.blind_rest_s)
    blind = f"No temperature could be read, so each lap rested {rest}."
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


def read_phone(text: str) -> IPhone:
    return read_details("\n".join(re.findall(r"^coldlap: detail (.*)$", text, re.M)))


def _method(program: Program) -> Literal["forward", "generate"]:
    return "generate" if program.tokenizer else "forward"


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
