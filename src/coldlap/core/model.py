"""A model: what to measure, as its file in the lab describes it."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from coldlap.core.base import Name, Params, Spec, Value
from coldlap.core.errors import suggest
from coldlap.core.pool import Platform
from coldlap.core.program import Weights

AS_GIVEN = "pte"
"""The config of a program that someone else exported."""


class Shape(Spec):
    """A Llama-style decoder, in the keys of Meta's `params.json`."""

    dim: PositiveInt
    hidden_dim: PositiveInt
    n_layers: PositiveInt
    n_heads: PositiveInt
    n_kv_heads: PositiveInt
    vocab_size: PositiveInt
    head_dim: PositiveInt | None = None
    norm_eps: PositiveFloat = 1e-5
    rope_theta: PositiveFloat = 500_000


class Language(Spec):
    """A language model for ExecuTorch's own LLM export."""

    architecture: Literal["llama3_2", "smollm2", "qwen3"]
    repository: str | None = None
    revision: str = "main"
    gated: bool = False
    """Whether the repository needs a Hugging Face token."""
    folder: Path | None = None
    """Read in place of the repository when set."""
    shape: Shape
    context: PositiveInt = 2048
    prompt: str = "The capital of France is"
    expect: str | None = None
    """Text that pretrained weights must write after the prompt."""


class Source(Spec):
    """Where a model comes from: exactly one of these."""

    torchvision: str | None = None
    timm: str | None = None
    huggingface: str | None = None
    function: str | None = Field(None, pattern=r"^.+\.py:\w+$")
    pte: Path | None = None
    language: Language | None = None

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if sum(value is not None for _, value in self) != 1:
            raise ValueError(f"give exactly one of {', '.join(type(self).model_fields)}")
        return self

    @property
    def function_file(self) -> Path | None:
        return Path(self.function.rpartition(":")[0]) if self.function else None


class Input(Spec):
    shape: tuple[PositiveInt | str, ...]
    """Sizes, or the names of parameters."""
    dtype: Literal["float32", "int64", "int32", "bool"] = "float32"
    high: PositiveInt = 2
    """Example integers lie below this."""


class Needs(Spec):
    memory_gb: PositiveFloat | None = None
    export_memory_gb: PositiveFloat | None = None
    platforms: tuple[Platform, ...] | None = Field(None, min_length=1)
    os_version: dict[Platform, str] = {}
    """The least version on each platform."""


class Model(Spec):
    name: Name
    aliases: tuple[Name, ...] = ()
    description: str = ""
    source: Source
    tokenizer: Path | None = None
    """Makes a `pte` source a language model."""
    weights: Weights = "unknown"
    inputs: tuple[Input, ...] | None = Field(None, min_length=1)
    files: tuple[Path, ...] = ()
    """What a function reads, such as its weights. They go into the cache key."""
    configs: tuple[Name, ...] = Field((AS_GIVEN,), min_length=1)
    """The first is the default. For a `pte` source it is only a label."""
    params: dict[str, Value] = {}
    """What `--set` may change in the export, with the defaults."""
    needs: Needs = Needs()
    min_sqnr_db: float | None = None
    """In place of the config's own floor."""
    export_timeout_s: PositiveFloat = 1800

    @model_validator(mode="after")
    def _complete(self) -> Self:
        source = self.source
        if taken := {"threads", "weights", "prompt_tokens", "new_tokens"} & self.params.keys():
            raise ValueError(f"coldlap itself uses the name {min(taken)!r}; rename it in params")
        from_hub = source.torchvision or source.timm or source.huggingface
        lacks = {
            "inputs, such as 'inputs: [{shape: [1, 3, 224, 224]}]'": from_hub and not self.inputs,
            "'weights: pretrained' or 'weights: seeded'": self.weights == "unknown",
            "configs, such as 'configs: [xnnpack_fp32]'": AS_GIVEN in self.configs,
        }
        if any(lacks.values()) and not source.pte:
            raise ValueError("; ".join(f"add {what}" for what, lacking in lacks.items() if lacking))
        if self.tokenizer and not source.pte:
            raise ValueError("tokenizer goes only with a pte source; remove it")
        for size in (size for each in self.inputs or () for size in each.shape):
            if isinstance(size, str) and size not in self.params:
                raise ValueError(
                    f"the size {size!r} in inputs is neither a positive number nor one of params. "
                    + suggest(size, self.params)
                )
        return self

    @property
    def reads(self) -> list[Path]:
        """The files and folders on this machine that its export reads."""
        source = self.source
        folder = source.language.folder if source.language else None
        named = (source.function_file, source.pte, self.tokenizer, folder, *self.files)
        return [path for path in named if path]

    @property
    def is_language(self) -> bool:
        return bool(self.source.language or self.tokenizer)

    @property
    def lap_params(self) -> Params:
        """What `--set` may change in a lap besides the threads, with the defaults."""
        return {"prompt_tokens": 64, "new_tokens": 64} if self.is_language else {}
