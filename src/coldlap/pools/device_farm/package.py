"""What a batch takes to Device Farm, and the test spec that runs some of its laps."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from coldlap.pools.device_farm.budget import SETUP_MINUTES
from coldlap.pools.device_farm.upload_file import Content, UploadFile

_KEEP = Path(__file__).with_name("keep.sh")


@dataclass
class Package:
    host: str
    """The line of the spec that chooses the test host."""
    app: UploadFile | None = None
    laps: list[str] = field(default_factory=list)
    """For each entry of the batch, the command that runs its lap and prints the output."""
    files: dict[str, Content] = field(default_factory=lambda: {_KEEP.name: _KEEP})
    """The test package. Programs go in it too, since extra data comes only with an app."""
    prepare: list[str] = field(default_factory=list)
    clean_up: list[str] = field(default_factory=list)


def spec_text(
    package: Package, tries: Mapping[int, int], timeout_minutes: int, lap_minutes: float
) -> str:
    """`tries` says which slots to run, and how often at most."""
    spare_s = max(round((timeout_minutes - SETUP_MINUTES - lap_minutes) * 60), 0)
    first, *rest = (f"bash keep.sh {at} {n} {package.laps[at]}" for at, n in tries.items())
    # Device Farm ignores a failure in any other phase, so the preparation is part of the test.
    test = [
        "began=$(date +%s)",
        *package.prepare,
        first,
        f"export COLDLAP_LAST_START=$((began + {spare_s}))",
        *rest,
    ]
    phases = {"install": [], "pre_test": [], "test": test, "post_test": package.clean_up}
    lines = ["version: 0.1", package.host, "phases:"]
    for phase, commands in phases.items():
        lines += [f"  {phase}:", "    commands:"]
        lines += [f"      - {json.dumps(command)}" for command in commands or ["true"]]
    return "\n".join([*lines, "artifacts:", "  - $DEVICEFARM_LOG_DIR", ""])
