"""Compiles coldlap's runner against the C++ SDK in a wheel, into a folder that needs nothing.

The compiler is one that the user names, or else GCC from conda, fetched once.
"""

import logging
import os
import platform
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from coldlap.core.addresses import with_quoted_login, without_secrets
from coldlap.core.base import digest
from coldlap.core.errors import DeviceError, InputError, ProgramError
from coldlap.core.pool import Architecture
from coldlap.runners.native import EXECUTABLE, KERNELS, KERNELS_FOLDER, SOURCES
from coldlap.runtimes.cache import downloads_folder, locked
from coldlap.runtimes.contents import NO_KERNELS_FILE
from coldlap.runtimes.download import MAX_BYTES
from coldlap.system.child import Remote, how_it_ended, run_command
from coldlap.system.files import sha256_of

log = logging.getLogger(__name__)

COMMIT_FILE = "commit.txt"
"""A build may name its own commit in this file, which suits a folder or URL that moves on."""
VERSION_FILE = "version.txt"
KERNELS_IN_WHEEL = f"extension/llm/custom_ops/{KERNELS}"

_LOADERS = {"aarch64": "ld-linux-aarch64.so.1", "x86_64": "ld-linux-x86-64.so.2"}
_GCC = "15"
_GLIBC = "2.34"
_CONDA_PLATFORMS = {"aarch64": "linux-aarch64", "x86_64": "linux-64"}
_FETCH_TIMEOUT_S = 3600
_LIBRARIES = r"lib/libexecutorch(_backend_xnnpack|_kernels_\w+|_threadpool|_etdump)?\.so"
_SDK = re.compile(rf"executorch/(include/.+|version\.py|{_LIBRARIES}|{KERNELS_IN_WHEEL})")
_ELF_MACHINES = {b"\xb7\x00": "aarch64", b"\x3e\x00": "x86_64"}
_SYSTEM_LIBRARIES = (
    *("libc.so.6", "libm.so.6", "libpthread.so.0", "libdl.so.2", "librt.so.1"),
    *("libstdc++.so.6", "libgcc_s.so.1"),
)
_TIMEOUT_S = 900
_STAND_INS = {
    r"_ZNR?5torch(7Library|11CppFunction)\w+": "coldlap_do_nothing",
    r"_ZN\w+(11parseSchema|20make_function_schema)\w+": "coldlap_empty_schema",
    r"_ZN3c1019UndefinedTensorImpl10_singletonE": "coldlap_zeros",
    r"_ZN[KRO]*(3c10|2at|6caffe2)\w+": "coldlap_never_called",
}
"""What takes the place of each of torch's symbols. The first pattern that fits counts."""


def build_runner(wheel: Path, architecture: Architecture, compiler: str | None, out: Path) -> None:
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        sdk = unpack_sdk(wheel, architecture, Path(scratch))
        gxx = compiler_for(architecture, compiler)
        log.info("Compiling the runner for %s against %s", architecture, wheel.name)
        compile_against(sdk, gxx, SOURCES / "main.cpp", out / EXECUTABLE, ["-O2", "-s", "-ldl"])
        for library in (sdk / "lib").iterdir():
            shutil.copyfile(library, out / library.name)
        _copy_system_libraries(gxx, architecture, out)
        add_kernels(sdk, gxx, architecture, out)
        stamp = (sdk / "version.py").read_text()
    for file, variable in ((COMMIT_FILE, "git_version"), (VERSION_FILE, "__version__")):
        if found := re.search(rf"^{variable}\b.*=\s*['\"]([\w.]+)", stamp, re.M):
            (out / file).write_text(found[1])


def sources_hash() -> str:
    """Returns a hash of all that coldlap itself puts into a build."""
    files = [*SOURCES.glob("*.h"), *SOURCES.glob("*.cpp"), Path(__file__)]
    return digest({path.name: sha256_of(path) for path in files})


def named_compiler(setting: str | None, architecture: Architecture) -> str | None:
    """The runtime's `compiler`, or else the environment's."""
    name = setting or os.environ.get("COLDLAP_COMPILER")
    return name.replace("{architecture}", architecture) if name else None


def compiler_for(architecture: Architecture, name: str | None) -> Path:
    if not name:
        return _fetched_gcc(architecture)
    mend = (
        f"Name a GCC for {architecture} Linux, such as {architecture}-linux-gnu-g++, or name none "
        "(`compiler` in the runtime's file, or COLDLAP_COMPILER) and coldlap fetches one."
    )
    if not (found := shutil.which(Path(name).expanduser())):
        raise InputError(f"The compiler {name} does not exist. {mend}")
    target = run_command([found, "-dumpmachine"], 60).output.strip()
    if not target.startswith(f"{architecture}-") or "linux-gnu" not in target:
        raise InputError(
            f"The compiler {name} builds for {target[:80] or 'an unknown target'}, and the device "
            f"needs {architecture}-linux-gnu. {mend}"
        )
    return Path(found)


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


def add_kernels(sdk: Path, gxx: Path, architecture: Architecture, build: Path) -> None:
    """Adds ExecuTorch's language kernels to a build, or else the reason why they cannot load.

    Their library also links torch and the Python module, but only to register the same operators
    with torch. So it runs unchanged beside a small library that takes those names.
    """
    folder = build / KERNELS_FOLDER
    folder.mkdir()
    try:
        _copy_with_stand_ins(sdk / KERNELS_IN_WHEEL, gxx, folder)
        _try_loading(gxx, architecture, folder, sdk)
    except _CannotLoadError as error:
        shutil.rmtree(folder)
        (build / NO_KERNELS_FILE).write_text(f"The wheel's library of language kernels {error}.")


def _fetched_gcc(architecture: Architecture) -> Path:
    folder = downloads_folder() / "toolchains" / f"gcc-{_GCC}-{architecture}"
    # conda writes the folder's path into its files, so it cannot be filled elsewhere and moved.
    complete = folder / "complete"
    with locked(folder.with_name(f"{folder.name}.lock")):
        if not complete.exists():
            shutil.rmtree(folder, ignore_errors=True)
            _install_gcc(architecture, folder)
            complete.touch()
    return folder / "bin" / f"{architecture}-conda-linux-gnu-g++"


def _install_gcc(architecture: Architecture, folder: Path) -> None:
    channel = os.environ.get("COLDLAP_CONDA_CHANNEL") or "conda-forge"
    shown, platform = without_secrets(channel), _CONDA_PLATFORMS[architecture]
    packages = [f"gxx_impl_{platform} {_GCC}.*", f"sysroot_{platform} {_GLIBC}.*"]
    log.info("Fetching GCC for %s from %s into %s. This happens once.", architecture, shown, folder)
    try:
        with Remote("coldlap.runtimes.conda:Installer") as installer:
            installer.call(
                "Fetching GCC",
                _FETCH_TIMEOUT_S,
                "install",
                channel=with_quoted_login(channel),
                packages=packages,
                folder=str(folder),
            )
    except ProgramError as error:
        raise DeviceError(
            f"GCC for {architecture} could not be fetched from {shown}: "
            f"{without_secrets(str(error)).rstrip('.')}. Check the network, or name a mirror in "
            f"COLDLAP_CONDA_CHANNEL. If there is none for this machine, install a GCC for "
            f"{architecture} Linux, such as {architecture}-linux-gnu-g++, and name it in "
            "COLDLAP_COMPILER."
        ) from None


def _copy_system_libraries(gxx: Path, architecture: Architecture, out: Path) -> None:
    """Copies the compiler's own C and C++ libraries, since Android has neither."""
    for name in (_LOADERS[architecture], *_SYSTEM_LIBRARIES):
        found = Path(run_command([gxx, f"-print-file-name={name}"], 60).output.strip())
        if not found.is_absolute():
            raise InputError(f"{gxx} has no {name}. Name a GCC with glibc and libstdc++, or none.")
        shutil.copyfile(found, out / name)
    # Their debug symbols would more than double what each device is sent.
    if strip := shutil.which(gxx.with_name(re.sub(r"[gc]\+\+.*", "strip", gxx.name))):
        run_command([strip, "--strip-debug", *(out / name for name in _SYSTEM_LIBRARIES)], 60)
    for path in out.iterdir():
        path.chmod(0o755)


class _CannotLoadError(Exception):
    """Its message completes "The wheel's library of language kernels ..."."""


def _copy_with_stand_ins(library: Path, gxx: Path, folder: Path) -> None:
    libraries, symbols = _needs_of(library)
    shutil.copyfile(library, folder / KERNELS)
    aliases = []
    for symbol in symbols:
        fitting = (name for pattern, name in _STAND_INS.items() if re.fullmatch(pattern, symbol))
        aliases += [f"-Wl,--defsym={symbol}={name}" for name in fitting][:1]
    stand_in, source = library.with_name("stand_in.so"), SOURCES / "torch_stand_in.cpp"
    _link(gxx, source, "-o", stand_in, "-std=c++17", "-O2", "-s", "-shared", "-fPIC", *aliases)
    for name in libraries:
        if not (folder.parent / name).exists():
            shutil.copyfile(stand_in, folder / name)


def _needs_of(library: Path) -> tuple[list[str], list[str]]:
    """The names of the libraries and of the symbols that it takes from elsewhere."""
    if not library.is_file():
        raise _CannotLoadError(f"is missing: there is no {KERNELS_IN_WHEEL}")
    try:
        with library.open("rb") as file:
            elf = ELFFile(file)
            tags = (tag for each in elf.iter_sections("SHT_DYNAMIC") for tag in each.iter_tags())
            libraries = [Path(tag.needed).name for tag in tags if tag["d_tag"] == "DT_NEEDED"]
            symbols = (s for each in elf.iter_sections("SHT_DYNSYM") for s in each.iter_symbols())
            return libraries, [each.name for each in symbols if each["st_shndx"] == "SHN_UNDEF"]
    except ELFError as error:
        raise _CannotLoadError(f"is damaged ({error})") from None


def _try_loading(gxx: Path, architecture: Architecture, folder: Path, scratch: Path) -> None:
    """Links an empty program against the runtime and the kernels, and runs it if it can."""
    source, program, path = scratch / "empty.cpp", scratch / "empty", f"{folder}:{folder.parent}"
    source.write_text("int main() {}")
    libraries = [*sorted(folder.parent.glob("libexecutorch*.so")), folder / KERNELS]
    _link(gxx, source, "-o", program, "-Wl,--no-as-needed", f"-Wl,-rpath-link,{path}", *libraries)
    if (sys.platform, platform.machine()) == ("linux", architecture):
        loader = folder.parent / _LOADERS[architecture]
        if status := run_command([loader, "--library-path", path, program], _TIMEOUT_S).status:
            raise _CannotLoadError(f"{how_it_ended(status)} when it was loaded without torch")


def _link(gxx: Path, *arguments: str | Path) -> None:
    status, output = run_command([gxx, *arguments], _TIMEOUT_S, env={"LC_ALL": "C"})
    if lacking := re.findall(r"undefined reference to `([^(']+)", output):
        names = ", ".join(list(dict.fromkeys(lacking))[:3])
        raise _CannotLoadError(f"needs {names}, which coldlap cannot give it")
    if status != 0:
        raise _CannotLoadError(f"cannot be linked by {gxx.name}")
