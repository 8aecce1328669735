"""Describes the ExecuTorch of the interpreter that runs this file, without importing it."""

import hashlib
import json
import platform
import re
from importlib import metadata, util
from pathlib import Path

_PACKAGES = ("executorch", "torch", "torchao", "torchvision", "timm", "transformers", "coremltools")


def describe() -> dict[str, object]:
    versions = {"python": platform.python_version()}
    for name in _PACKAGES:
        for found in metadata.distributions(name=name):
            versions.setdefault(name, found.version)
    spec = util.find_spec("executorch")
    folders = [Path(folder) for folder in (spec and spec.submodule_search_locations) or ()]
    # Builds from source share a version number, so the native code is what tells them apart.
    native = hashlib.sha256(versions.get("executorch", "").encode())
    commit = None
    libraries = []
    for folder in folders:
        for pattern in ("extension/pybindings/*.so", "lib/*.so", "lib/*.dylib"):
            for library in sorted(folder.glob(pattern)):
                native.update(library.read_bytes())
                libraries.append(str(library))
        for stamp in folder.glob("version.py"):
            if match := re.search(r"git_version\b.*['\"](\w{7,})['\"]", stamp.read_text()):
                commit = match[1]
    return {
        "versions": versions,
        "sha256": native.hexdigest(),
        "commit": commit,
        "libraries": libraries,
    }


if __name__ == "__main__":
    print(json.dumps(describe()))
