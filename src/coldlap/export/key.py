"""The cache key: a hash of all that is known to go into a program before it is exported.

Nothing about this machine goes into it. `reads.py` adds what the export then really read.
"""

import ast
from collections.abc import Iterator
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from coldlap.core.base import digest
from coldlap.core.config import Function
from coldlap.core.job import Export
from coldlap.export.given import weights_of
from coldlap.plugins import RECIPES
from coldlap.runtimes.python import environment_of, interpreter_at
from coldlap.store.home import Home, known_sha256
from coldlap.system.child import run_command

_PRINT_VERSION = "import sys, importlib.metadata as m; print(m.version(sys.argv[1]))"


def version_of(package: str, python: Path | None) -> str | None:
    """The version of a toolchain in the environment that exports, where None is coldlap's own."""
    if not python:
        return next((found.version for found in metadata.distributions(name=package)), None)
    finished = run_command([interpreter_at(python), "-I", "-c", _PRINT_VERSION, package], 60)
    return finished.output.split()[-1] if finished.status == 0 else None


REVISION = 1
"""Raised whenever a change to `export.child` changes the programs that it makes."""

_DEFINITION = {"source", "inputs", "dynamic"}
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
    # Data counts by its content and its functions by their names, wherever they lie.
    for name, value in {
        **dict(model.data),
        "quality": model.data.evaluation and model.quality,
    }.items():
        if value:
            definition[name] = _name_of(value)
    function = source.function.rpartition(":")[2] if source.function else None
    config = export.lowering
    return digest(
        REVISION,
        (model.name, definition, function, export.params, export.weights),
        (export.config, config and (config.recipe or _name_of(config.function), config.settings)),
        [known_sha256(home, file) for file in named_files(export)],
        versions_for(export),
    )


def is_self_contained(export: Export) -> bool:
    """Whether it runs none of the user's code and reads no hub, so that its key says it all."""
    model, config = export.model, export.lowering
    if not config:
        return True
    is_ours = config.recipe and RECIPES.reference(config.recipe).startswith("coldlap.")
    source = model.source
    # A release of torchvision fixes its weights, and a name with a colon is timm's for a hub.
    is_built = source.torchvision or (
        export.weights == "seeded" and (source.language or ":" not in (source.timm or ":"))
    )
    return bool(is_ours and is_built and not model.data_reads)


def versions_for(export: Export) -> dict[str, str]:
    """The versions of the packages that shape this program."""
    source = export.model.source
    wanted = {
        "torch": True,
        "torchao": True,
        "executorch": True,
        "torchvision": source.torchvision,
        "timm": source.timm,
        "transformers": source.huggingface,
    }
    installed = environment_of(export.python).versions
    versions = {name: version for name, version in installed.items() if wanted.get(name)}
    toolchain = export.lowering and export.lowering.toolchain
    if toolchain and (version := version_of(toolchain, export.python)):
        versions[toolchain] = version
    return versions


def _name_of(value: Function | Path | str | None) -> str | None:
    return (
        value.name
        if isinstance(value, Function)
        else "folder"
        if isinstance(value, Path)
        else value
    )


def named_files(export: Export) -> Iterator[Path]:
    """The files that the model and the config name, and those that their code plainly imports."""
    model, config = export.model, export.lowering
    language = model.source.language
    unused = language.folder if language and export.weights != "pretrained" else None
    for path in [*model.reads, *(config.reads if config else ())]:
        if path.suffix == ".py" and path not in model.files:
            yield from _with_neighbours(path, set())
        elif path.is_file():
            yield path
        elif path != unused:
            inside = (file for file in sorted(path.rglob("*")) if file.is_file())
            yield from (file for file in inside if _counts(file.relative_to(path)))
    if model.source.pte:
        yield from weights_of(model.source.pte)
    if config and config.recipe:
        yield from _code_of_plugin(config.recipe)


def _code_of_plugin(recipe: str) -> Iterator[Path]:
    """The shipped recipes count through `REVISION`, so that an upgrade keeps their programs."""
    module = RECIPES.reference(recipe).partition(":")[0]
    if not module.startswith("coldlap.") and (spec := find_spec(module)) and spec.origin:
        file = Path(spec.origin)
        depth = module.count(".") + (file.name == "__init__.py")
        yield from _with_neighbours(file, set(), file.parents[depth], module.partition(".")[0])


def _counts(relative: Path) -> bool:
    return not any(part.startswith((".", "__pycache__")) for part in relative.parts)


def _with_neighbours(
    file: Path, seen: set[Path], root: Path | None = None, package: str = ""
) -> Iterator[Path]:
    """A Python file, and those in its folder or its package that it imports, directly or not."""
    if file in seen or not file.is_file():
        return
    seen.add(file)
    yield file
    root = root or file.parent
    for folder, module in _imports(file, root):
        if package and folder == root and module.partition(".")[0] != package:
            continue
        for part in filter(None, module.split(".")):
            folder /= part
            yield from _with_neighbours(folder.with_suffix(".py"), seen, root, package)
            yield from _with_neighbours(folder / "__init__.py", seen, root, package)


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
