"""Language models, through ExecuTorch's own LLM export."""

import json
from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

from coldlap.export.child.main import MachineError
from coldlap.export.families import ARCHITECTURES, config_in
from coldlap.system.serving import Progress

_CONFIGS = ["config.json", "*params.json"]
_META_FILES = ["*consolidated.00.pth", "*tokenizer.model"]
_HUB_FILES = ["*.safetensors", "tokenizer.json"]


def export(order: dict[str, Any], progress: Progress) -> dict[str, Any]:
    language, settings = order["model"]["source"]["language"], order["lowering"]["settings"]
    common = _prepared(order, language, Path(), settings, progress)

    from executorch.examples.models.llama.export_llama_lib import _export_llama

    from coldlap.export.child.tools import speed_up_tracing
    from coldlap.runners.child.engine import PTE

    speed_up_tracing()
    progress("exporting and lowering, which takes minutes for a large model")
    common |= {
        "model.use_kv_cache": True,
        "model.use_sdpa_with_kv_cache": True,
        "model.dtype_override": "fp32",
        "export.max_seq_length": language["context"],
        "export.max_context_length": language["context"],
        "export.output_name": PTE,
    }
    builder = _export_llama(_llm_config(common | settings))
    progress("checking")
    return {"check": _check(builder, order)}


def float_model(
    order: dict[str, Any], size: int, progress: Progress
) -> Callable[[Sequence[int]], Any] | None:
    """A function from so many tokens to the logits of each in float32. None if there is none."""
    base, own = order["model"]["base"], order["model"]["source"]["language"]
    if not (language := base or (order["has_float_model"] and own)):
        return None
    (folder := Path("float")).mkdir()
    lengths = {"export.max_seq_length": size, "export.max_context_length": size}
    settings = _prepared(order, language, folder, {}, progress) | lengths

    import torch
    from executorch.examples.models.llama.model import Llama2Model

    config = _llm_config(settings | {"debug.generate_full_logits": True})
    model = Llama2Model(config).get_eager_model().float().eval()

    def logits_of(tokens: Sequence[int]) -> Any:
        with torch.no_grad():
            for state in (each for name, each in model.named_buffers() if name.endswith("_state")):
                state.zero_()
            return model(torch.tensor([tokens]))[0]

    return logits_of


def _prepared(
    order: dict[str, Any],
    language: dict[str, Any],
    into: Path,
    settings: dict[str, Any],
    progress: Progress,
) -> dict[str, Any]:
    """Writes a checkpoint, its params and a tokenizer. Returns the settings that name them."""
    is_seeded, shape = order["weights"] == "seeded", language.get("shape")
    # Before the slow imports, so that a lack of access is told at once.
    folder = None if is_seeded and shape else _folder_of(language, order, progress)

    from coldlap.export.child import checkpoints

    progress(f"preparing {order['weights']} weights")
    params = {key: value for key, value in (shape or {}).items() if value}
    params |= ARCHITECTURES.get(language.get("architecture", ""), {})
    if group_size := settings.get("base.preq_group_size"):
        params["quantization_args"] = {"group_size": group_size}
    if rank := settings.get("base.use_lora"):
        params["lora_args"] = {"rank": rank, "scale": 2.0}
    # The loader picks a quantization by words in the checkpoint's path, so this one is relative.
    checkpoint = into / "checkpoint.pth"
    if folder and not is_seeded:
        params, bos, eos = checkpoints.adopt(folder, params, checkpoint)
    else:
        params = (checkpoints.shape_in(folder) if folder else {}) | params
        bos, eos = checkpoints.write_seeded(params, checkpoint)
    (into / "params.json").write_text(json.dumps(params))
    return {
        "base.model_class": "llama3_1",  # With this one, the exporter takes all from the params.
        "base.checkpoint": str(checkpoint),
        "base.params": str(into / "params.json"),
        "base.metadata": json.dumps({"get_bos_id": bos, "get_eos_ids": eos}),
        # The exporter's linear attention takes one token at a time.
        "model.enable_dynamic_shape": "linear_attention" not in params.get("layer_types", ()),
    }


def _folder_of(language: dict[str, Any], order: dict[str, Any], progress: Progress) -> Path:
    """The user's folder, or a download from Hugging Face. Seeded weights need only the config."""
    if language["folder"]:
        return Path(language["folder"])
    from huggingface_hub import snapshot_download

    repository, revision = language["repository"], language["revision"]

    def download(files: list[str]) -> Path:
        try:
            return Path(snapshot_download(repository, revision=revision, allow_patterns=files))
        except Exception as error:
            cause = f"Cannot download {repository} ({type(error).__name__})."
            raise MachineError(f"{cause} {order['ways_to_weights'][repository]}") from error

    progress(f"fetching {repository}")
    if order["weights"] == "seeded":
        return download(_CONFIGS)
    if any((folder := download(_CONFIGS + _META_FILES)).glob("**/consolidated.00.pth")):
        return folder
    config_in(folder)  # Another family is refused before its weights are downloaded.
    return download(_HUB_FILES)


def _llm_config(settings: dict[str, Any]) -> Any:
    from executorch.extension.llm.export.config.llm_config import LlmConfig
    from omegaconf import OmegaConf

    config = OmegaConf.structured(LlmConfig)
    for key, value in settings.items():
        *sections, name = key.split(".")
        setattr(reduce(getattr, sections, config), name, value)
    return OmegaConf.to_object(config)


def _check(builder: Any, order: dict[str, Any]) -> dict[str, Any]:
    import torch

    from coldlap.export.child import checks, evaluation
    from coldlap.runners.child.engine import PTE, Decoder, Loaded

    language, backend = order["model"]["source"]["language"], order["lowering"]["backend"]
    share, eager = checks.delegated_share(builder.edge_manager), builder.model
    float_share = checks.float_share(builder.edge_manager, quantizes=False)
    vars(builder).clear()  # Its graphs hold gigabytes that the check needs.
    tokenizer = checks.tokenizer()
    prompt = checks.tokens_of(tokenizer, language["prompt"])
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
