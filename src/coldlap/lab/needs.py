"""Why a pool cannot run a program, and what a program lacks before it can be exported."""

import re
from contextlib import suppress

from coldlap.core.job import Export
from coldlap.core.pool import Pool
from coldlap.export.access import ways_on
from coldlap.export.toolchains import version_of
from coldlap.system.memory import total_gb

_CHECKPOINTS = ("consolidated.00.pth", "original/consolidated.00.pth", "config.json")
"""A finished download of a repository has one of these files."""


def obstacle(export: Export, pool: Pool | None) -> str | None:
    """The reason to skip it. What the pool's file does not state is not held against it."""
    model, name = export.model, export.config
    if not export.suits_model:
        return f"{model.name} has no config {name}; it has {', '.join(model.configs)}."
    config = export.lowering
    if pool and config and config.platforms and pool.platform not in config.platforms:
        return _only_on(name, config.platforms, pool)
    toolchain = config and config.toolchain
    if toolchain and not export.python and not version_of(toolchain, None):
        return f"{name} cannot be exported without its toolchain. Run `pip install {toolchain}`."
    return _unmet(export, pool) if pool else None


def is_gated(export: Export) -> bool:
    """Whether its weights must come from a repository that only some accounts may read."""
    language = export.model.source.language
    is_remote = language and language.gated and not language.folder
    return bool(is_remote) and export.weights == "pretrained"


def missing_weights(export: Export, *, ask_hub: bool = False) -> str | None:
    """Says so if the weights are gated and this machine has no folder, download or token for them.

    With `ask_hub`, a token that Hugging Face refuses counts as none. Otherwise nothing is sent.
    """
    language = export.model.source.language
    if not language or not is_gated(export):
        return None
    from huggingface_hub import get_token, try_to_load_from_cache

    repository, revision = language.repository or "", language.revision
    with suppress(ValueError):  # The export reports a repository whose name is malformed.
        files = (try_to_load_from_cache(repository, f, revision=revision) for f in _CHECKPOINTS)
        if any(isinstance(file, str) for file in files):
            return None
    if get_token() and not (ask_hub and _is_refused(repository, revision)):
        return None
    return f"No access to {repository}. {ways_on(repository, gated=True)}"


def _is_refused(repository: str, revision: str | None) -> bool:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from huggingface_hub.errors import GatedRepoError

    try:
        get_hf_file_metadata(hf_hub_url(repository, "config.json", revision=revision))
    except Exception as error:  # Any other fault is the export's to meet and report.
        return isinstance(error, GatedRepoError)
    return False


def _unmet(export: Export, pool: Pool) -> str | None:
    name, needs = export.model.name, export.model.needs
    if needs.platforms and pool.platform not in needs.platforms:
        return _only_on(name, needs.platforms, pool)
    memory_gb = pool.memory_gb or (total_gb() if pool.abilities.this_machine else None)
    if needs.memory_gb and memory_gb and memory_gb < needs.memory_gb:
        return (
            f"{name} needs {needs.memory_gb:g} GB of memory, and {pool.name} has {memory_gb:.3g}."
        )
    least = needs.os_version.get(pool.platform)
    if least and pool.os_version and _version(pool.os_version) < _version(least):
        return f"{name} needs OS version {least}, and {pool.name} has {pool.os_version}."
    return None


def _only_on(name: str, platforms: tuple[str, ...], pool: Pool) -> str:
    return f"{name} runs only on {', '.join(platforms)} pools, and {pool.name} is not one."


def _version(text: str) -> list[int]:
    return [*map(int, re.findall(r"\d+", text)), 0, 0, 0][:3]
