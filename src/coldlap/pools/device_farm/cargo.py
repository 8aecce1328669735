"""What a batch takes to Device Farm, and the test spec that runs some of its laps."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from coldlap.pools.device_farm.budget import SETUP_MINUTES
from coldlap.pools.device_farm.parcel import Content, Parcel

_KEEP = Path(__file__).with_name("keep.sh")


class Step(NamedTuple):
    command: str
    """Runs one lap from the unpacked test package, and prints its output."""
    app: Parcel | None = None
    app_key: str = ""
    """Laps can share a run only if this is the same."""


@dataclass
class Cargo:
    host: str
    """The line of the spec that chooses the test host."""
    steps: list[Step] = field(default_factory=list)
    """One for each entry of the batch."""
    package: dict[str, Content] = field(default_factory=lambda: {_KEEP.name: _KEEP})
    data: dict[str, Content] = field(default_factory=dict)
    """Unpacked onto the phone. It is apart from the package so that it outlives a runtime."""
    prepare: list[str] = field(default_factory=list)
    clean_up: list[str] = field(default_factory=list)


def spec_text(
    cargo: Cargo, tries: Mapping[int, int], timeout_minutes: int, lap_minutes: float
) -> str:
    """`tries` says which slots to run, and how often at most."""
    spare_s = max(round((timeout_minutes - SETUP_MINUTES - lap_minutes) * 60), 0)
    first, *rest = (f"bash keep.sh {at} {n} {cargo.steps[at].command}" for at, n in tries.items())
    # Device Farm ignores a failure in any other phase, so the preparation is part of the test.
    test = [
        "began=$(date +%s)",
        *cargo.prepare,
        first,
        f"export COLDLAP_LAST_START=$((began + {spare_s}))",
        *rest,
    ]
    phases = {"install": [], "pre_test": [], "test": test, "post_test": cargo.clean_up}
    lines = ["version: 0.1", cargo.host, "phases:"]
    for phase, commands in phases.items():
        lines += [f"  {phase}:", "    commands:"]
        lines += [f"      - {json.dumps(command)}" for command in commands or ["true"]]
    return "\n".join([*lines, "artifacts:", "  - $DEVICEFARM_LOG_DIR", ""])
