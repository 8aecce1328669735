"""Runtimes from a release or a wheel of ExecuTorch, on which coldlap compiles its own runner."""

import logging
import os
import shutil
import sys
import tempfile
import zipfile
import zlib
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from coldlap.core.addresses import with_quoted_login, without_secrets
from coldlap.core.base import digest
from coldlap.core.errors import DeviceError, InputError
from coldlap.core.pool import Architecture
from coldlap.core.runtime import LATEST, RuntimeSpec
from coldlap.runtimes.cache import BuildCache, Hasher, downloads_folder, locked, read_hash
from coldlap.runtimes.download import download, published_checksum, verify
from coldlap.runtimes.sdk import build_runner, named_compiler, sources_hash
from coldlap.system.child import run_command
from coldlap.system.files import replacing, sha256_of

log = logging.getLogger(__name__)

_PLATFORMS = ("manylinux_2_28", "manylinux_2_34", "manylinux2014", "linux")
_PIP_TIMEOUT_S = 1800
_HASH_FILE = "sha256"


def keep_runner(spec: RuntimeSpec, architecture: Architecture, cache: BuildCache) -> Path:
    """Returns the build's folder. Each wheel is compiled once on a machine, whatever the home."""
    wheel = wheel_of(spec, architecture, cache.file_sha256)
    compiler = named_compiler(spec.compiler, architecture)
    recipe = digest(cache.file_sha256(wheel), architecture, compiler, sources_hash())

    def copy_compiled(out: Path) -> None:
        shared = BuildCache(downloads_folder() / "runners", sha256_of)
        with locked(shared.path / f"{recipe}.lock"):
            built = shared.keep_once(recipe, partial(build_runner, wheel, architecture, compiler))
        shutil.copytree(built, out, dirs_exist_ok=True)

    return cache.keep_once(recipe, copy_compiled)


def wheel_of(
    spec: RuntimeSpec, architecture: Architecture, file_sha256: Hasher = sha256_of
) -> Path:
    if isinstance(spec.wheel, Path):
        path = Path(_for(architecture, str(spec.wheel)))
        if not path.is_file():
            raise InputError(f"Its wheel {path} does not exist. Correct the path.")
        if spec.sha256:
            verify(path, spec.sha256, str(path))
        return path
    url, sha256 = _for(architecture, spec.wheel or ""), spec.sha256
    folder = downloads_folder() / "wheels" / digest(url, sha256, spec.release, spec.index)[:16]
    folder /= architecture
    moves_on = spec.release == LATEST or bool(url and not sha256)
    with locked(folder / "lock"):
        kept = next(folder.glob("*.whl"), None)
        if kept and not _is_whole(kept, file_sha256):
            log.warning("The wheel %s was damaged, and is fetched again.", kept)
            kept.unlink()
            kept = None
        if kept and not moves_on:
            return kept
        try:
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                fetch = _download if url else _ask_pip
                wheel = fetch(spec, architecture, Path(scratch))
                if kept and kept.name != wheel.name:
                    kept.unlink()
                _note_hash(kept := wheel.replace(folder / wheel.name))
                return kept
        except DeviceError as error:
            if not kept:
                raise
            log.warning("%s Until then, %s is %s as last fetched.", error, spec.name, kept.name)
            return kept


def _is_whole(wheel: Path, file_sha256: Hasher) -> bool:
    """Compares a kept wheel with the hash that it had when it was fetched."""
    try:
        if noted := read_hash(wheel.with_name(_HASH_FILE)):
            return file_sha256(wheel) == noted
        # With no hash to go by, the checksums inside the wheel tell, at a second's cost.
        with zipfile.ZipFile(wheel) as zipped:
            if zipped.testzip():
                return False
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError):
        return False
    _note_hash(wheel)
    return True


def _note_hash(wheel: Path) -> None:
    with replacing(wheel.with_name(_HASH_FILE)) as scratch:
        scratch.write_text(sha256_of(wheel))


def _download(spec: RuntimeSpec, architecture: Architecture, folder: Path) -> Path:
    url = _for(architecture, str(spec.wheel))
    sha256 = spec.sha256_url and published_checksum(_for(architecture, spec.sha256_url))
    name = Path(unquote(without_secrets(url))).name.removesuffix(".whl")[:200]
    path = folder / f"{name or 'executorch'}.whl"
    download(url, spec.sha256 or sha256, path)
    return path


def _ask_pip(spec: RuntimeSpec, architecture: Architecture, folder: Path) -> Path:
    """Fetches a release's wheel with pip, which knows the user's indexes and proxies."""
    log.info("Fetching the wheel of ExecuTorch %s for %s", spec.release, architecture)
    wanted = ["--pre", "executorch"] if spec.release == LATEST else [f"executorch=={spec.release}"]
    command = [
        *(sys.executable, "-m", "pip", "download", "--dest", str(folder), "--no-deps"),
        *("--only-binary=:all:", "--no-input", "--disable-pip-version-check", "--retries=2"),
        *(f"--platform={platform}_{architecture}" for platform in _PLATFORMS),
        *wanted,
    ]
    # Every user of a machine can read a command's arguments, but not its environment.
    index = spec.index or os.environ.get("PIP_INDEX_URL")
    env = {"PIP_INDEX_URL": with_quoted_login(index)} if index else {}
    status, output = run_command(command, _PIP_TIMEOUT_S, env=env)
    if status == 0:
        return next(folder.glob("*.whl"))
    lines = without_secrets(output).strip().splitlines() or ["it ran out of time"]
    mend = "name a wheel's file with `wheel:` in the runtime's file"
    retries = [line for line in lines if "Retrying" in line]
    if retries or status is None:
        # The line ends with the index's path and query, which can hold a token.
        cause = (retries or lines)[-1].rpartition("broken by ")[2].partition(": /")[0]
        raise DeviceError(
            f"pip could not reach its index ({cause[:300]}). "
            f"Check the network and pip's settings, or {mend}."
        )
    cause = next((line for line in lines if line.startswith("ERROR")), lines[-1])
    raise InputError(
        f"pip has no wheel of ExecuTorch {spec.release} for {architecture} Linux. {cause[:500]}. "
        f"Choose a release from 1.5.0 on, check pip's settings, or {mend}."
    )


def _for(architecture: Architecture, text: str) -> str:
    return text.replace("{architecture}", architecture)
