"""The registry of configs: how each is exported, where it runs, and how close it must be."""

from importlib.util import find_spec
from typing import Any

from coldlap.core.base import Record
from coldlap.core.job import Export
from coldlap.core.pool import Platform


class Config(Record):
    recipe: str
    """The module of `export.child` that exports it."""
    settings: dict[str, Any] = {}
    backend: str | None = "XnnpackBackend"
    min_sqnr_db: float
    """Below this the program is taken to be broken. It is no measure of accuracy."""
    platforms: tuple[Platform, ...] = ("host", "android", "ios")
    toolchain: str | None = None
    """A package that it needs and that not every machine has."""

    @property
    def is_language(self) -> bool:
        return self.recipe == "language"

    def lacks(self) -> str | None:
        if self.toolchain and not find_spec(self.toolchain):
            return f"its toolchain is missing here; run `pip install {self.toolchain}`"
        return None


_XNNPACK = {"backend.xnnpack.enabled": True, "backend.xnnpack.extended_ops": True}
_PREQUANTIZED = _XNNPACK | {
    "base.preq_mode": "preq_8da4w_out_8da8w",
    "base.preq_group_size": 32,
    "base.preq_embedding_quantize": "8,0",
}

CONFIGS = {
    "xnnpack_fp32": Config(recipe="xnnpack", min_sqnr_db=40),
    "xnnpack_q8": Config(recipe="xnnpack", settings={"quantize": True}, min_sqnr_db=6),
    "coreml_fp16": Config(
        recipe="coreml",
        backend="CoreMLBackend",
        min_sqnr_db=20,
        platforms=("ios",),
        toolchain="coremltools",
    ),
    # The settings of a language config are keys of ExecuTorch's LlmConfig.
    "llama3_spinquant": Config(
        recipe="language",
        settings=_PREQUANTIZED | {"quantization.use_spin_quant": "native"},
        min_sqnr_db=6,
    ),
    "llama3_qlora": Config(
        recipe="language",
        settings=_PREQUANTIZED | {"quantization.use_qat": True, "base.use_lora": 16},
        min_sqnr_db=6,
    ),
    "xnnpack_8da4w": Config(
        recipe="language",
        settings=_XNNPACK
        | {
            "quantization.qmode": "8da4w",
            "quantization.group_size": 32,
            "quantization.embedding_quantize": "8,0",
        },
        min_sqnr_db=6,
    ),
    "portable_bf16": Config(
        recipe="language", settings={"model.dtype_override": "bf16"}, backend=None, min_sqnr_db=6
    ),
}


def config_of(export: Export) -> Config | None:
    """None for a program that someone else exported, whose config is only a label."""
    return None if export.model.source.pte else CONFIGS[export.config]
