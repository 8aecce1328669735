"""The files that a lap needs on a device, each in a folder named by its hash."""

import hashlib
import io
import re
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

from coldlap.core.job import Workload
from coldlap.pools.shell.script import System, scripts_for
from coldlap.runners.base import runner_of
from coldlap.system.files import sha256_of


class DeviceFile(NamedTuple):
    name: str
    sha256: str
    size: int
    content: Path | bytes

    @classmethod
    def of(cls, name: str, content: Path | bytes, sha256: str | None = None) -> Self:
        name = re.sub(r"[^\w.+-]", "_", name, flags=re.ASCII)  # So that it needs no quotes.
        if isinstance(content, bytes):
            return cls(name, hashlib.sha256(content).hexdigest(), len(content), content)
        return cls(name, sha256 or sha256_of(content), content.stat().st_size, content)

    @property
    def path(self) -> str:
        """From coldlap's folder on the device."""
        return f"files/{self.sha256}/{self.name}"

    def open(self) -> BinaryIO:
        content = self.content
        return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")


class LapFiles(NamedTuple):
    """The files of one workload, by role."""

    runtime: dict[str, DeviceFile]
    program: DeviceFile
    data: list[DeviceFile]
    inputs: DeviceFile | None
    tokenizer: DeviceFile | None


def script_file(system: System) -> DeviceFile:
    return DeviceFile.of("lap.sh", scripts_for(system).lap.encode())


def files_for(system: System, workload: Workload) -> list[DeviceFile]:
    runtime, program, data, *optional = lap_files(workload)
    return [script_file(system), *runtime.values(), program, *data, *filter(None, optional)]


def lap_files(workload: Workload) -> LapFiles:
    runner, program = runner_of(workload), workload.program
    inputs = tokenizer = None
    if workload.inputs and runner.abilities.inputs:
        inputs = DeviceFile.of("inputs", workload.inputs.path, workload.inputs.sha256)
    if program.tokenizer and runner.abilities.needs_tokenizer:
        # The runner tells every format but this one by its content.
        name = "tekken.json" if program.tokenizer.name.endswith("tekken.json") else "tokenizer"
        tokenizer = DeviceFile.of(name, program.tokenizer, program.tokenizer_sha256)
    return LapFiles(
        runtime={
            name: _runtime_file(workload.build.sha256, name, path)
            for name, path in runner.files_for(workload.build, program).items()
        },
        program=DeviceFile.of("model.pte", program.path, program.sha256),
        data=[DeviceFile.of("data.ptd", path, sha256) for path, sha256 in program.data.items()],
        inputs=inputs,
        tokenizer=tokenizer,
    )


@lru_cache(maxsize=1024)
def _runtime_file(build_sha256: str, name: str, path: Path) -> DeviceFile:
    """Hashes each file of a build once."""
    return DeviceFile.of(name, path)
