"""Turns the output of the lap script into laps, as it arrives or afterwards."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from coldlap.core.errors import DeviceError
from coldlap.core.job import Workload
from coldlap.core.lap import Lap
from coldlap.core.pool import Device
from coldlap.leases.readiness import Gauge
from coldlap.pools.shell.faults import check_exit, lab_fault
from coldlap.pools.shell.identity import read_identity
from coldlap.pools.shell.judge import Evidence, marks_of, notes_of
from coldlap.pools.shell.settings import AndroidPool
from coldlap.pools.shell.snapshot import read_snapshot
from coldlap.pools.shell.tags import Tags
from coldlap.runners import executor_runner, llama_main
from coldlap.runners.log import Timings
from coldlap.system.clock import now


class GateReading(NamedTuple):
    """One look that the gate took before a lap."""

    at: datetime
    gauge: Gauge | None
    obstacle: str
    """Why the lap waits: "warm", "status", "battery" or "resting". Empty if it starts."""


class Transcript:
    """Feed it each line. Times count from `clock`, since a phone's own date can be wrong."""

    def __init__(
        self, pool: AndroidPool, batch: Sequence[Workload], clock: Callable[[], datetime]
    ) -> None:
        self._pool, self._batch, self._clock = pool, batch, clock
        self._tags = Tags()
        self._booted_at: datetime | None = None
        self._laps = 0
        self._last_line = ""

    def feed(self, line: str) -> Lap | GateReading | None:
        tag = self._tags.add(line)
        self._last_line = line.strip() or self._last_line
        try:
            return self._after(tag)
        except (ValueError, LookupError) as error:
            raise DeviceError(f"The phone's output is damaged near {line[:80]!r}.") from error

    def close(self) -> None:
        """Raises unless every lap has been read."""
        if self._laps < len(self._batch):
            last = f" Its last line was {self._last_line[:200]!r}." if self._last_line else ""
            raise DeviceError(
                f"The lap script stopped after {self._laps} of {len(self._batch)} laps.{last}"
            )

    def _after(self, tag: str) -> Lap | GateReading | None:
        words = self._tags.words(tag) if tag in ("fault", "reading") else []
        if tag == "fault":
            raise lab_fault(words, self._pool)
        if tag == "reading":
            uptime, sensor, tenths, obstacle, *_ = (*words, "")
            gauge = Gauge("skin" if sensor == "skin" else "battery", int(tenths) / 10)
            return GateReading(self._time(uptime), None if sensor == "none" else gauge, obstacle)
        if tag == "end":
            tags, self._tags = self._tags, Tags()
            lap = self._lap(tags)
            self._laps += 1
            return lap
        return None

    def _time(self, uptime: str) -> datetime:
        since_boot = timedelta(seconds=float(uptime))
        self._booted_at = self._booted_at or self._clock() - since_boot
        return self._booted_at + since_boot

    def _lap(self, tags: Tags) -> Lap:
        slot = int(tags.text("lap"))
        timings = _timings(tags, self._pool, self._batch[slot])
        evidence = _evidence(tags, timings)
        peak = re.search(r"\(KiB\): ([1-9]\d*)", tags.text("usage"))
        readings = tags.rows("reading")
        return Lap(
            slot=slot,
            started_at=self._time(tags.text("began")),
            duration_s=round(float(tags.text("ended")) - float(tags.text("began")), 2),
            waited_s=round(float(readings[-1][0]) - float(readings[0][0]), 2),
            samples_ms=timings.samples_ms,
            warmup_ms=timings.warmup_ms,
            values=timings.values | ({"peak_memory_mb": int(peak[1]) * 1024 / 1e6} if peak else {}),
            before=evidence.before.conditions,
            after=evidence.after.conditions,
            marks=marks_of(evidence, self._pool),
            notes=(*timings.notes, *notes_of(evidence, self._pool)),
        )


def read_laps(
    text: str, pool: AndroidPool, batch: Sequence[Workload], started_at: datetime | None = None
) -> Iterator[Lap]:
    """Yields the finished laps, and only then raises whatever stopped the others."""
    transcript = Transcript(pool, batch, lambda: started_at or now())
    for line in text.split("\n"):
        if isinstance(lap := transcript.feed(line), Lap):
            yield lap
    transcript.close()


def read_device(text: str) -> Device:
    return read_identity(Tags(text)).device


def _timings(tags: Tags, pool: AndroidPool, workload: Workload) -> Timings:
    log, params = f"{tags.text('output')}\n{tags.text('logcat')}", workload.params
    if workload.program.tokenizer:
        check_exit(tags, llama_main.NAME, pool)
        counts = int(params["prompt_tokens"]), int(params["new_tokens"])
        return llama_main.timings_for(llama_main.read(log)[-1], *counts)
    check_exit(tags, executor_runner.NAME, pool)
    return executor_runner.read(log, pool.warmup)[-1]


def _evidence(tags: Tags, timings: Timings) -> Evidence:
    targets = (word.partition("=") for word in tags.words("targets"))
    mask = int(tags.text("mask") or "0", 16)
    return Evidence(
        before=read_snapshot(tags, "before"),
        after=read_snapshot(tags, "after"),
        samples_ms=timings.samples_ms,
        targets_khz={policy: int(khz) for policy, _, khz in targets},
        cores=frozenset(core for core in range(mask.bit_length()) if mask >> core & 1) or None,
        fixed=tags.text("fixed") == "granted",
    )
