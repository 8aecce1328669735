"""Language models, through ExecuTorch's own LLM export."""

import json
from functools import reduce
from pathlib import Path
from typing import Any

from coldlap.export.child.main import MachineError
from coldlap.system.serving import Progress

_META_FILES = ["*consolidated.00.pth", "*params.json", "*tokenizer.model"]
_HUB_FILES = ["config.json", "*.safetensors", "tokenizer.json"]
# The loader picks a quantization by words in the checkpoint's path, so this one is relative.
_CHECKPOINT = Path("checkpoint.pth")
_PARAMS = Path("params.json")
_ARCHITECTURES = {
    "llama3_2": ("llama3_2", {"use_scaled_rope": True}),
    "smollm2": ("smollm2", {}),
    "qwen3": (
        "qwen3_0_6b",
        {"use_hf_rope": True, "use_qk_norm": True, "qk_norm_before_rope": True},
    ),
}


def export(order: dict[str, Any], progress: Progress) -> dict[str, Any]:
    language, settings = order["model"]["source"]["language"], order["lowering"]["settings"]
    # Before the slow imports, so that a lack of access is told at once.
    folder = _weights_folder(order, progress) if order["weights"] == "pretrained" else None

    from executorch.examples.models.llama.export_llama_lib import _export_llama

    from coldlap.export.child import checkpoints
    from coldlap.export.child.tools import speed_up_tracing
    from coldlap.runners.child.engine import PTE

    speed_up_tracing()
    progress(f"preparing {order['weights']} weights")
    model_class, traits = _ARCHITECTURES[language["architecture"]]
    params = {key: value for key, value in language["shape"].items() if value} | traits
    if group_size := settings.get("base.preq_group_size"):
        params["quantization_args"] = {"group_size": group_size}
    if rank := settings.get("base.use_lora"):
        params["lora_args"] = {"rank": rank, "scale": 2.0}
    if folder:
        params, bos, eos = checkpoints.adopt(folder, params, _CHECKPOINT)
    else:
        bos, eos = checkpoints.write_seeded(params, _CHECKPOINT)
    _PARAMS.write_text(json.dumps(params))

    progress("exporting and lowering, which takes minutes for a large model")
    common = {
        "base.model_class": model_class,
        "base.checkpoint": str(_CHECKPOINT),
        "base.params": str(_PARAMS),
        "base.metadata": json.dumps({"get_bos_id": bos, "get_eos_ids": eos}),
        "model.use_kv_cache": True,
        "model.use_sdpa_with_kv_cache": True,
        "model.dtype_override": "fp32",
        "export.max_seq_length": language["context"],
        "export.max_context_length": language["context"],
        "export.output_name": PTE,
    }
    builder = _export_llama(_llm_config(common | settings))
    progress("checking")
    return {"check": _check(builder, order, bos)}


def _weights_folder(order: dict[str, Any], progress: Progress) -> Path:
    """The user's folder of pretrained weights, or a download from Hugging Face."""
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
        raise MachineError(f"{cause} {order['ways_to_weights']}") from error


def _llm_config(settings: dict[str, Any]) -> Any:
    from executorch.extension.llm.export.config.llm_config import LlmConfig
    from omegaconf import OmegaConf

    config = OmegaConf.structured(LlmConfig)
    for key, value in settings.items():
        *sections, name = key.split(".")
        setattr(reduce(getattr, sections, config), name, value)
    return OmegaConf.to_object(config)


def _check(builder: Any, order: dict[str, Any], bos: int) -> dict[str, Any]:
    import torch

    from coldlap.export.child import checks, evaluation
    from coldlap.runners.child.engine import PTE, Decoder, Loaded

    language, backend = order["model"]["source"]["language"], order["lowering"]["backend"]
    share, eager = checks.delegated_share(builder.edge_manager), builder.model
    float_share = checks.float_share(builder.edge_manager, quantizes=False)
    vars(builder).clear()  # Its graphs hold gigabytes that the check needs.
    tokenizer = checks.tokenizer()
    start = [bos] if language["architecture"] == "llama3_2" else []
    prompt = start + tokenizer.encode(language["prompt"], bos=False, eos=False)
    with torch.no_grad():
        expected = [eager(torch.tensor([prompt]), {"input_pos": torch.tensor([0])})]
    checks.require_alive(expected)
    decoder = Decoder(Loaded(PTE))
    return {
        "loads": True,
        "backends": [backend] if backend and share else [],
        "delegated_share": share,
        "float_share": float_share,
        "sqnr_db": round(evaluation.sqnr_db(expected, [decoder.logits_after(prompt, 0)]), 1),
        "text": decoder.continue_text(prompt, tokenizer),
    }
