"""Fetches the output of each lap that a job finished."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from coldlap.core.errors import ColdlapError
from coldlap.pools.device_farm.answers import Artifact
from coldlap.pools.device_farm.client import Client
from coldlap.pools.device_farm.transfer import receive
from coldlap.runtimes.download import unpack

log = logging.getLogger(__name__)

LIMIT_BYTES = 256 * 2**20
# `keep.sh` writes each lap to a file, and then again to the spec's output.
_KEY = r"\d{1,6}-\d-\d{1,10}"
_FILE = re.compile(rf"lap-({_KEY})\.txt")
_ECHO = re.compile(rf"coldlap-(lap|end) ({_KEY})\|(.*)")


class Output(NamedTuple):
    slot: int
    attempt: int
    started_at: datetime
    text: str


class Outputs(NamedTuple):
    laps: list[Output]
    tail: str = ""
    """The end of what the spec printed, which says why laps are missing."""


def fetch_outputs(client: Client, job: str, slots: Collection[int]) -> Outputs:
    """Laps come from the job's archive. It can be missing, and then the spec's output serves."""
    with TemporaryDirectory(prefix="coldlap-") as scratch:
        laps: list[Output] = []
        try:
            if archive := _fetch(client, job, "CUSTOMER_ARTIFACT", Path(scratch, "artifacts.zip")):
                unpack(archive, folder := Path(scratch, "artifacts"), LIMIT_BYTES)
                files = ((_FILE.fullmatch(path.name), path) for path in folder.rglob("lap-*"))
                laps = [_output(name[1], _text(path)) for name, path in files if name]
        except ColdlapError as error:
            log.warning("%s Reading the test spec's output instead.", error)
        printed = Outputs([])
        if not {lap.slot for lap in laps}.issuperset(slots):
            path = _fetch(client, job, "TESTSPEC_OUTPUT", Path(scratch, "output.txt"))
            printed = read_spec_output(_text(path) if path else "")
    found = {(lap.slot, lap.attempt): lap for lap in (*printed.laps, *laps) if lap.slot in slots}
    return Outputs(sorted(found.values()), printed.tail)


def read_spec_output(text: str) -> Outputs:
    lines: dict[str, list[str]] = defaultdict(list)
    laps, said, phase = [], [], ""
    for line in text.splitlines():
        if echo := _ECHO.search(line):
            lines[echo[2]].append(echo[3])
            if echo[1] == "end":
                laps.append(_output(echo[2], "\n".join(lines.pop(echo[2]))))
        elif entered := re.search(r"#+ Entering phase (\w+)", line):
            phase = entered[1]
        elif phase == "test" and line.strip() and "[devicefarm]" not in line.lower():
            said.append(line.strip()[:200])
    return Outputs(laps, " / ".join(said[-3:]))


def _output(key: str, text: str) -> Output:
    slot, attempt, epoch_s = map(int, key.split("-"))
    return Output(slot, attempt, datetime.fromtimestamp(epoch_s, UTC), text)


def _fetch(client: Client, job: str, kind: str, path: Path) -> Path | None:
    def attempt() -> Path | None:
        # Listed anew for each try, because a URL expires.
        for each in client.every(Artifact, "list_artifacts", "artifacts", arn=job, type="FILE"):
            if each.type == kind and each.url:
                receive(each.url, path, LIMIT_BYTES)
                return path
        return None

    return client.retrying(attempt)


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")
