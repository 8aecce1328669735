"""Compiles coldlap's runner against the C++ SDK in a wheel, into a folder that needs nothing."""

import logging
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

from coldlap.core.base import digest
from coldlap.core.errors import InputError
from coldlap.core.pool import Architecture
from coldlap.runners.native import EXECUTABLE, SOURCES
from coldlap.runtimes import kernels
from coldlap.runtimes.download import MAX_BYTES
from coldlap.runtimes.toolchain import LOADERS, compiler_for
from coldlap.system.child import run_command
from coldlap.system.files import sha256_of

log = logging.getLogger(__name__)

COMMIT_FILE = "commit.txt"
"""A build may name its own commit in this file, which suits a folder or URL that moves on."""
VERSION_FILE = "version.txt"

_LIBRARIES = r"lib/libexecutorch(_backend_xnnpack|_kernels_\w+|_threadpool|_etdump)?\.so"
_SDK = re.compile(rf"executorch/(include/.+|version\.py|{_LIBRARIES}|{kernels.IN_WHEEL})")
_ELF_MACHINES = {b"\xb7\x00": "aarch64", b"\x3e\x00": "x86_64"}
_SYSTEM_LIBRARIES = (
    *("libc.so.6", "libm.so.6", "libpthread.so.0", "libdl.so.2", "librt.so.1"),
    *("libstdc++.so.6", "libgcc_s.so.1"),
)
_TIMEOUT_S = 900


def sources_hash() -> str:
    """Changes with whatever coldlap itself puts into a build."""
    files = [*SOURCES.glob("*.h"), *SOURCES.glob("*.cpp"), Path(__file__), Path(kernels.__file__)]
    return digest({path.name: sha256_of(path) for path in files})


def build_runner(wheel: Path, architecture: Architecture, compiler: str | None, out: Path) -> None:
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        sdk = unpack_sdk(wheel, architecture, Path(scratch))
        gxx = compiler_for(architecture, compiler)
        log.info("Compiling the runner for %s against %s", architecture, wheel.name)
        compile_against(sdk, gxx, SOURCES / "main.cpp", out / EXECUTABLE, ["-O2", "-s", "-ldl"])
        for library in (sdk / "lib").iterdir():
            shutil.copyfile(library, out / library.name)
        _copy_system_libraries(gxx, architecture, out)
        kernels.add_kernels(sdk, gxx, architecture, out)
        stamp = (sdk / "version.py").read_text()
    for file, variable in ((COMMIT_FILE, "git_version"), (VERSION_FILE, "__version__")):
        if found := re.search(rf"^{variable}\b.*=\s*['\"]([\w.]+)", stamp, re.M):
            (out / file).write_text(found[1])


def unpack_sdk(wheel: Path, architecture: Architecture, folder: Path) -> Path:
    try:
        with zipfile.ZipFile(wheel) as zipped:
            members = [each for each in zipped.infolist() if _SDK.fullmatch(each.filename)]
            if sum(each.file_size for each in members) > MAX_BYTES:
                raise InputError(f"{wheel.name} holds more than the limit of {MAX_BYTES:,} bytes.")
            zipped.extractall(folder, members)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{wheel.name} is not a whole wheel ({error}). Fetch it again.") from None
    sdk = folder / "executorch"
    if not all((sdk / each).exists() for each in ("lib/libexecutorch.so", "include", "version.py")):
        raise InputError(
            f"{wheel.name} has no C++ SDK for Linux, which ExecuTorch's Linux wheels have from "
            "1.5.0 on. Take one of those, or measure this release with a runtime that names its "
            "Python environment or your own build, as docs/runtimes.md shows."
        )
    machine = _ELF_MACHINES.get((sdk / "lib/libexecutorch.so").read_bytes()[18:20])
    if machine != architecture:
        raise InputError(
            f"{wheel.name} is for {machine or 'another architecture'}, and the device is "
            f"{architecture}. Name the wheel for manylinux_2_28_{architecture}."
        )
    return sdk


def compile_against(sdk: Path, gxx: Path, source: Path, out: Path, flags: Sequence[str]) -> None:
    command: list[str | Path] = [
        *(gxx, source, "-o", out, "-std=c++17"),
        *flags,
        *("-isystem", sdk / "include"),
        *("-isystem", sdk / "include/executorch/runtime/core/portable_type/c10"),
        *("-DC10_USING_CUSTOM_GENERATED_MACROS", "-DCOLDLAP_ETDUMP"),
        # So that every machine builds the same bytes, wherever its files lie.
        *(f"-ffile-prefix-map={source.parent}=.", f"-ffile-prefix-map={sdk}=executorch"),
        # Kernels and back ends register themselves, so nothing refers to their libraries.
        *("-Wl,--no-as-needed", "-L", sdk / "lib", f"-Wl,-rpath-link,{sdk / 'lib'}"),
        *(f"-l:{library.name}" for library in sorted((sdk / "lib").iterdir())),
    ]
    status, output = run_command(command, _TIMEOUT_S)
    if status != 0:
        errors = [line for line in output.splitlines() if re.search("error|undefined", line)]
        cause = " ".join(errors[:2])[:600] or output.strip()[-300:] or "it ran out of time"
        raise InputError(
            f"{gxx.name} could not compile coldlap's runner against this wheel: {cause}. "
            "It takes GCC 11 or later. If ExecuTorch's C++ interface has changed, take an earlier "
            "release or update coldlap."
        )


def _copy_system_libraries(gxx: Path, architecture: Architecture, out: Path) -> None:
    """The compiler's own C and C++ libraries, since Android has neither."""
    for name in (LOADERS[architecture], *_SYSTEM_LIBRARIES):
        found = Path(_ask(gxx, f"-print-file-name={name}"))
        if not found.is_absolute():
            raise InputError(f"{gxx} has no {name}. Name a GCC with glibc and libstdc++, or none.")
        shutil.copyfile(found, out / name)
    # Their debug symbols would more than double what each device is sent.
    if strip := shutil.which(gxx.with_name(re.sub(r"[gc]\+\+.*", "strip", gxx.name))):
        run_command([strip, "--strip-debug", *(out / name for name in _SYSTEM_LIBRARIES)], 60)
    for path in out.iterdir():
        path.chmod(0o755)


def _ask(gxx: Path, question: str) -> str:
    return run_command([gxx, question], 60).output.strip()
