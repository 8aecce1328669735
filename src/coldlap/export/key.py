"""The cache key: a hash of all that goes into a program, and of nothing about this machine."""

import ast
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from coldlap.core.base import digest
from coldlap.core.job import Export
from coldlap.export.configs import config_of
from coldlap.runtimes.python import environment_of
from coldlap.store.hashes import known_sha256
from coldlap.store.home import Home

RECIPES = 1
"""Raised whenever a change to `export.child` changes the programs that it makes."""

_DEFINITION = {"source", "inputs"}
_NOT_OF_THE_PROGRAM: dict[str, Any] = {
    "function": True,
    "pte": True,
    "language": {"folder", "gated", "expect"},
}


def key_of(home: Home, export: Export) -> str:
    model, source = export.model, export.model.source
    definition = model.model_dump(
        mode="json",
        include=_DEFINITION,
        exclude={"source": _NOT_OF_THE_PROGRAM},
        exclude_defaults=True,
    )
    function = source.function.rpartition(":")[2] if source.function else None
    config = config_of(export)
    return digest(
        RECIPES,
        (model.name, definition, function, export.params, export.weights),
        (export.config, config and (config.recipe, config.settings)),
        [known_sha256(home, file) for file in _files(export)],
        versions_for(export),
    )


def versions_for(export: Export) -> dict[str, str]:
    """The versions of the packages that shape this program."""
    source = export.model.source
    config = config_of(export)
    wanted = {
        "torch": True,
        "torchao": True,
        "executorch": True,
        "torchvision": source.torchvision,
        "timm": source.timm,
        "transformers": source.huggingface,
        "coremltools": config and config.toolchain,
    }
    installed = environment_of(export.python).versions
    return {name: version for name, version in installed.items() if wanted.get(name)}


def _files(export: Export) -> Iterator[Path]:
    model = export.model
    for path in model.reads:
        if path == model.source.function_file:
            yield from _with_neighbours(path, set())
        elif path.is_file():
            yield path
        elif export.weights == "pretrained" or path in model.files:
            inside = (file for file in sorted(path.rglob("*")) if file.is_file())
            yield from (file for file in inside if _counts(file.relative_to(path)))


def _counts(relative: Path) -> bool:
    return not any(part.startswith((".", "__pycache__")) for part in relative.parts)


def _with_neighbours(file: Path, seen: set[Path], root: Path | None = None) -> Iterator[Path]:
    """A Python file, and those in its folder that it imports, directly or not."""
    if file in seen or not file.is_file():
        return
    seen.add(file)
    yield file
    root = root or file.parent
    for folder, module in _imports(file, root):
        for part in filter(None, module.split(".")):
            folder /= part
            yield from _with_neighbours(folder.with_suffix(".py"), seen, root)
            yield from _with_neighbours(folder / "__init__.py", seen, root)


def _imports(file: Path, root: Path) -> Iterator[tuple[Path, str]]:
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):
        return  # The export itself will say what is wrong with it.
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((root, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = file.parents[node.level - 1] if node.level else root
            yield from ((start, f"{node.module or ''}.{alias.name}") for alias in node.names)
