"""Finds the Benchmark app and its test plan among a runtime's files."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from coldlap.core.errors import InputError
from coldlap.core.runtime import Build
from coldlap.runtimes.download import unpack


class App(NamedTuple):
    path: Path
    """An `.ipa` file or an `.app` folder."""
    xctestrun: bytes


def app_of(build: Build) -> App:
    path = _the(build, build.path, "*.ipa", "*.app")
    plan = _the(build, build.path, "*.xctestrun", "*.xctestrun.zip")
    if plan.suffix != ".zip":
        return App(path, plan.read_bytes())
    with TemporaryDirectory(prefix="coldlap-") as scratch:
        unpack(plan, Path(scratch), max_bytes=2**24)
        return App(path, _the(build, Path(scratch), "*.xctestrun").read_bytes())


def _the(build: Build, folder: Path, *patterns: str) -> Path:
    """The one match of the first pattern that has any."""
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
