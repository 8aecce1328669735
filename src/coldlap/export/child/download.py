"""Finds a language model's pretrained weights: in the user's folder, or on Hugging Face."""

from pathlib import Path
from typing import Any

from coldlap.export.access import ways_on
from coldlap.export.child.faults import MachineError
from coldlap.system.serving import Progress

_META_FILES = ["*consolidated.00.pth", "*params.json", "*tokenizer.model"]
_HUB_FILES = ["config.json", "*.safetensors", "tokenizer.json"]


def weights_folder(order: dict[str, Any], progress: Progress) -> Path:
    language = order["model"]["source"]["language"]
    if language["folder"]:
        return Path(language["folder"])
    from huggingface_hub import snapshot_download

    repository = language["repository"]
    progress(f"fetching {repository}")
    wanted = _META_FILES if language["architecture"] == "llama3_2" else _HUB_FILES
    try:
        return Path(
            snapshot_download(repository, revision=language["revision"], allow_patterns=wanted)
        )
    except Exception as error:
        cause = f"Cannot download {repository} ({type(error).__name__})."
        raise MachineError(f"{cause} {ways_on(repository, language['gated'])}") from error
