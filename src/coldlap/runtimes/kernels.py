"""Adds ExecuTorch's language kernels to a build from a wheel, with a stand-in for torch.

The wheel's library of these kernels also links torch and the Python module, but only to register
the same operators with torch. So it runs unchanged beside a small library that takes their names.
"""

import platform
import re
import shutil
import sys
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from coldlap.core.pool import Architecture
from coldlap.runners.native import KERNELS, KERNELS_FOLDER, SOURCES
from coldlap.runtimes.contents import NO_KERNELS_FILE
from coldlap.runtimes.toolchain import LOADERS
from coldlap.system.child import how_it_ended, run_command

IN_WHEEL = f"extension/llm/custom_ops/{KERNELS}"

_STAND_INS = {
    r"_ZNR?5torch(7Library|11CppFunction)\w+": "coldlap_do_nothing",
    r"_ZN\w+(11parseSchema|20make_function_schema)\w+": "coldlap_empty_schema",
    r"_ZN3c1019UndefinedTensorImpl10_singletonE": "coldlap_zeros",
    r"_ZN[KRO]*(3c10|2at|6caffe2)\w+": "coldlap_never_called",
}
"""What takes the place of each of torch's symbols. The first pattern that fits counts."""
_TIMEOUT_S = 300


class _CannotLoadError(Exception):
    """Its message completes "The wheel's library of language kernels ..."."""


def add_kernels(sdk: Path, gxx: Path, architecture: Architecture, build: Path) -> None:
    """If they cannot be made to load, the build gets the reason in their place."""
    folder = build / KERNELS_FOLDER
    folder.mkdir()
    try:
        _copy_with_stand_ins(sdk / IN_WHEEL, gxx, folder)
        _try_loading(gxx, architecture, folder, sdk)
    except _CannotLoadError as error:
        shutil.rmtree(folder)
        (build / NO_KERNELS_FILE).write_text(f"The wheel's library of language kernels {error}.")


def _copy_with_stand_ins(library: Path, gxx: Path, folder: Path) -> None:
    libraries, symbols = _needs_of(library)
    shutil.copyfile(library, folder / KERNELS)
    aliases = []
    for symbol in symbols:
        fitting = (name for pattern, name in _STAND_INS.items() if re.fullmatch(pattern, symbol))
        aliases += [f"-Wl,--defsym={symbol}={name}" for name in fitting][:1]
    stand_in, source = library.with_name("stand_in.so"), SOURCES / "torch_stand_in.cpp"
    _compile(gxx, source, "-o", stand_in, "-std=c++17", "-O2", "-s", "-shared", "-fPIC", *aliases)
    for name in libraries:
        if not (folder.parent / name).exists():
            shutil.copyfile(stand_in, folder / name)


def _needs_of(library: Path) -> tuple[list[str], list[str]]:
    """The names of the libraries and of the symbols that it takes from elsewhere."""
    if not library.is_file():
        raise _CannotLoadError(f"is missing: there is no {IN_WHEEL}")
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
    _compile(
        gxx, source, "-o", program, "-Wl,--no-as-needed", f"-Wl,-rpath-link,{path}", *libraries
    )
    if (sys.platform, platform.machine()) == ("linux", architecture):
        loader = folder.parent / LOADERS[architecture]
        if status := run_command([loader, "--library-path", path, program], _TIMEOUT_S).status:
            raise _CannotLoadError(f"{how_it_ended(status)} when it was loaded without torch")


def _compile(gxx: Path, *arguments: str | Path) -> None:
    status, output = run_command([gxx, *arguments], _TIMEOUT_S, env={"LC_ALL": "C"})
    if lacking := re.findall(r"undefined reference to `([^(']+)", output):
        names = ", ".join(list(dict.fromkeys(lacking))[:3])
        raise _CannotLoadError(f"needs {names}, which coldlap cannot give it")
    if status != 0:
        raise _CannotLoadError(f"cannot be linked by {gxx.name}")
