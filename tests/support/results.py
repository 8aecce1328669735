"""Results made by hand."""

import uuid
from datetime import UTC, datetime

from coldlap.core.lap import Lap
from coldlap.core.metric import Estimate
from coldlap.core.pool import Device
from coldlap.core.program import Program
from coldlap.core.result import Result

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


def a_lap(latency_ms=2.0, **fields):
    return Lap(started_at=NOON, duration_s=0.1, samples_ms=(latency_ms,), **fields)


def a_result(**fields):
    usual = {
        "id": uuid.uuid4().hex[:16],
        "run": "run",
        "model": "mv3",
        "config": "xnnpack_q8",
        "weights": "seeded",
        "pool": "pixels",
        "platform": "android",
        "device": "A1",
        "unit": Device(id="A1", product="Google Pixel 3", os="Android 12"),
        "runtime": "android",
        "params": {"threads": 4},
        "status": "measured",
        "trusted": True,
        "metrics": {"latency_ms": Estimate(median=2.5, low=2.25, high=2.75)},
        "laps": (a_lap(),),
        "ended_at": NOON,
    }
    return Result(**usual | fields)


def a_program(**fields):
    return Program(**{"path": "model.pte", "sha256": "a", "bytes": 1, "weights": "seeded"} | fields)
