"""The C++ compiler for a device's architecture: one that the user names, or GCC, fetched once."""

import logging
import os
import shutil
from pathlib import Path

from coldlap.core.addresses import with_quoted_login, without_secrets
from coldlap.core.errors import DeviceError, InputError, ProgramError
from coldlap.core.pool import Architecture
from coldlap.runtimes.cache import downloads_folder, locked
from coldlap.system.child import run_command
from coldlap.system.remote import Remote

log = logging.getLogger(__name__)

LOADERS = {"aarch64": "ld-linux-aarch64.so.1", "x86_64": "ld-linux-x86-64.so.2"}

_GCC = "15"
_GLIBC = "2.34"
_CONDA_PLATFORMS = {"aarch64": "linux-aarch64", "x86_64": "linux-64"}
_FETCH_TIMEOUT_S = 3600


def named_compiler(setting: str | None, architecture: Architecture) -> str | None:
    """The runtime's `compiler`, or else the environment's."""
    name = setting or os.environ.get("COLDLAP_COMPILER")
    return name.replace("{architecture}", architecture) if name else None


def compiler_for(architecture: Architecture, name: str | None) -> Path:
    if not name:
        return _fetched(architecture)
    if not (found := shutil.which(Path(name).expanduser())):
        raise InputError(f"The compiler {name} does not exist. {_ways_on(architecture)}")
    target = run_command([found, "-dumpmachine"], 60).output.strip()
    if not target.startswith(f"{architecture}-") or "linux-gnu" not in target:
        raise InputError(
            f"The compiler {name} builds for {target[:80] or 'an unknown target'}, and the device "
            f"needs {architecture}-linux-gnu. {_ways_on(architecture)}"
        )
    return Path(found)


def _ways_on(architecture: Architecture) -> str:
    return (
        f"Name a GCC for {architecture} Linux, such as {architecture}-linux-gnu-g++, or name none "
        "(`compiler` in the runtime's file, or COLDLAP_COMPILER) and coldlap fetches one."
    )


def _fetched(architecture: Architecture) -> Path:
    folder = downloads_folder() / "toolchains" / f"gcc-{_GCC}-{architecture}"
    # conda writes the folder's path into its files, so it cannot be filled elsewhere and moved.
    complete = folder / "complete"
    with locked(folder.with_name(f"{folder.name}.lock")):
        if not complete.exists():
            shutil.rmtree(folder, ignore_errors=True)
            _install(architecture, folder)
            complete.touch()
    return folder / "bin" / f"{architecture}-conda-linux-gnu-g++"


def _install(architecture: Architecture, folder: Path) -> None:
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
