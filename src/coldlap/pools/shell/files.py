"""The files that a lap needs on the phone, each in a folder named by its hash."""

import hashlib
import io
import re
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

from coldlap.core.errors import ProgramError
from coldlap.core.job import Workload
from coldlap.core.runtime import Build
from coldlap.pools.shell.script import LAP_SCRIPT
from coldlap.runners import executor_runner, llama_main
from coldlap.system.files import files_in, sha256_of

HOME = "/data/local/tmp/coldlap"
_LIBRARY = re.compile(r"[\w.+-]+\.so(\.\d+)*", re.ASCII)


class PhoneFile(NamedTuple):
    name: str
    sha256: str
    size: int
    content: Path | bytes

    @property
    def folder(self) -> str:
        return f"{HOME}/files/{self.sha256}"

    @property
    def path(self) -> str:
        return f"{self.folder}/{self.name}"

    def open(self) -> BinaryIO:
        content = self.content
        return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")


class LapFiles(NamedTuple):
    """The files of one workload, by role."""

    runner: PhoneFile
    libraries: tuple[PhoneFile, ...]
    program: PhoneFile
    tokenizer: PhoneFile | None


_SCRIPT = LAP_SCRIPT.encode()
SCRIPT = PhoneFile("lap.sh", hashlib.sha256(_SCRIPT).hexdigest(), len(_SCRIPT), _SCRIPT)


def files_for(workload: Workload) -> list[PhoneFile]:
    kit = lap_files(workload)
    return [SCRIPT, kit.runner, *kit.libraries, kit.program, *filter(None, [kit.tokenizer])]


def lap_files(workload: Workload) -> LapFiles:
    program, tokenizer = workload.program, None
    if source := program.tokenizer:
        # The runner tells every format but this one by its content.
        name = "tekken.json" if source.name.endswith("tekken.json") else "tokenizer"
        tokenizer = _file(name, source, program.tokenizer_sha256)
    runner, libraries = _built(workload.build, (llama_main if source else executor_runner).NAME)
    model = PhoneFile("model.pte", program.sha256, program.bytes, program.path)
    return LapFiles(runner, libraries, model, tokenizer)


@lru_cache(maxsize=32)
def _built(build: Build, runner: str) -> tuple[PhoneFile, tuple[PhoneFile, ...]]:
    by_name = {path.name: path for path in reversed(files_in(build.path))}
    if runner not in by_name:
        raise ProgramError(
            f"The runtime {build.name} has no file named {runner}. "
            "Build it for arm64-v8a and add it to the runtime."
        )
    libraries = tuple(_file(name, by_name[name]) for name in by_name if _LIBRARY.fullmatch(name))
    return _file(runner, by_name[runner]), libraries


def _file(name: str, path: Path, sha256: str | None = None) -> PhoneFile:
    return PhoneFile(name, sha256 or sha256_of(path), path.stat().st_size, path)
