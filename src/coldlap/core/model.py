"""A model: what to measure, as its file in the lab describes it."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from coldlap.core.base import Name, Params, Spec, Value
from coldlap.core.config import Function, function_if_named
from coldlap.core.errors import suggest
from coldlap.core.pool import Platform
from coldlap.core.program import Weights
from coldlap.core.requirement import RequirementText

AS_GIVEN = "pte"
"""The config of a program that someone else exported."""

QUALITY_METRICS = ("accuracy", "top1", "cosine", "sqnr")

Dtype = Literal[
    "float32", "float16", "bfloat16", "float64", "complex64",
    "int64", "int32", "int16", "int8", "uint8", "bool",
]  # fmt: skip
Samples = Annotated[Function | Path | None, BeforeValidator(function_if_named)]
"""A function that gives them, or a folder with one file for each."""


class Shape(Spec):
    """A Llama-style decoder, in the keys of Meta's `params.json`."""

    dim: PositiveInt
    """The width of the model."""
    hidden_dim: PositiveInt
    """The width of its feed-forward blocks."""
    n_layers: PositiveInt
    """The number of layers."""
    n_heads: PositiveInt
    """The number of attention heads."""
    n_kv_heads: PositiveInt
    """The number of key and value heads."""
    vocab_size: PositiveInt
    """The number of tokens."""
    head_dim: PositiveInt | None = None
    """The width of a head, where it is not `dim` over `n_heads`."""
    norm_eps: PositiveFloat = 1e-5
    """The epsilon of its norms."""
    rope_theta: PositiveFloat = 500_000
    """The base of its rotary embedding."""


class Checkpoint(Spec):
    """Where the weights of a language model are."""

    repository: str | None = None
    """Its id on Hugging Face."""
    revision: str = "main"
    """The branch or commit of that repository."""
    gated: bool = False
    """Whether the repository needs a Hugging Face token."""
    folder: Path | None = None
    """A folder with the checkpoint, which is read in place of the repository."""

    @property
    def way_to_access(self) -> str:
        if self.gated:
            return (
                f"It is gated: ask for access to {self.repository} on Hugging Face and set HF_TOKEN"
            )
        return "Check its name and the network, and set HF_TOKEN if it is private"


class Language(Checkpoint):
    """A language model for ExecuTorch's own LLM export. Its config gives its family and shape."""

    architecture: Literal["llama3_2", "smollm2", "qwen3"] | None = None
    """With `shape`, it describes a model whose config cannot be read, for seeded weights."""
    shape: Shape | None = None
    context: PositiveInt = 2048
    """The most tokens that the program can hold."""
    prompt: str = "The capital of France is"
    """The text with which the export is checked."""
    expect: str | None = None
    """Text that pretrained weights must write after the prompt."""

    @model_validator(mode="after")
    def _is_described(self) -> Self:
        if not (self.repository or self.folder or self.shape):
            raise ValueError("give its repository or its folder")
        if self.shape and not self.architecture:
            raise ValueError("shape needs architecture. Add it, or remove shape")
        return self

    @property
    def ways_to_weights(self) -> str:
        """What to tell a user who cannot download its weights."""
        seeded = (
            "; or measure with --weights seeded (in a deployment, the parameter `weights: seeded`)"
        )
        return (
            f"{self.way_to_access}; or set source.language.folder in the model's file to a folder "
            f"with its files{seeded * bool(self.shape)}."
        )


class Source(Spec):
    """Where a model comes from: exactly one of these."""

    torchvision: str | None = None
    """The name of a torchvision model."""
    timm: str | None = None
    """The id of a timm model. It needs the `hub` extra."""
    huggingface: str | None = None
    """The id of a Transformers model. It needs the `hub` extra."""
    function: str | None = Field(None, pattern=r"^.+\.py:\w+$")
    """`FILE.py:NAME` of a function or class that builds the module."""
    pte: Path | None = None
    """A program that is already exported."""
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
    shape: tuple[Annotated[PositiveInt | str, Field(union_mode="left_to_right")], ...]
    """Sizes, or the names of parameters."""
    name: str | None = None
    """The argument that it is passed as. Without a name, it is passed by its place."""
    dtype: Dtype = "float32"
    """The type of its elements."""
    high: PositiveInt = 2
    """Example integers lie below this."""


class Range(Spec):
    """The sizes that a dynamic dimension may have."""

    min: PositiveInt = 1
    max: PositiveInt

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min >= self.max:
            raise ValueError("max must be greater than min")
        return self


class Data(Spec):
    calibration: Samples = None
    """Samples for static quantization: a function, or a folder with one file for each."""
    evaluation: Samples = None
    """Samples on which quality is measured, given in the same way. For a language model, a text
    file."""


class Needs(Spec):
    memory_gb: PositiveFloat | None = None
    """Pools whose devices have less memory are skipped."""
    export_memory_gb: PositiveFloat | None = None
    """The export is refused while less memory than this is free."""
    platforms: tuple[Platform, ...] | None = Field(None, min_length=1)
    """Pools of other platforms are skipped."""
    os_version: dict[Platform, str] = {}
    """The least version on each platform, as in `{android: 12}`."""


class Model(Spec):
    name: Name
    """What commands call it. The default is the file's name."""
    aliases: tuple[Name, ...] = ()
    """Other names for it."""
    description: str = ""
    """A line for `coldlap models`."""
    source: Source
    tokenizer: Path | None = None
    """Makes a `pte` source a language model."""
    base: Checkpoint | None = None
    """The float model against which a language model's quality is measured, where its own weights
    are already quantized."""
    weights: Weights = "unknown"
    """Required, except for a `pte`, and for a language model that names its weights. Each has its
    own series, and neither is ever a fallback."""
    inputs: tuple[Input, ...] | None = Field(None, min_length=1)
    """The model's inputs, in order."""
    dynamic: dict[str, Range] = {}
    """Sizes in `inputs` that stay open in the program, as in `{tokens: {min: 2, max: 128}}`."""
    data: Data = Data()
    """Functions get those of `params` that they name."""
    quality: Literal["accuracy", "top1", "cosine", "sqnr"] | Function = "sqnr"
    """How each evaluation sample is scored. For a `pte` whose samples have class labels, the
    default is `accuracy`."""
    accept_loss: NonNegativeFloat = 0
    """By how much a new program's quality may be lower before that counts as worse."""
    files: tuple[Path, ...] = ()
    """Further files for the cache key. What an export reads is recorded without this."""
    configs: tuple[Name, ...] = Field((AS_GIVEN,), min_length=1)
    """The first is the default. For a `pte` source it is only a label. A language model has
    `xnnpack_8da4w` unless it lists others, and any other model must list its own."""
    params: dict[str, Value] = {}
    """What `--set` may change, with the defaults."""
    needs: Needs = Needs()
    """What a pool or the exporting machine must have."""
    require: tuple[RequirementText, ...] = ()
    """Limits such as `p90_ms<20`. A scheduled run alerts when one breaks."""
    min_sqnr_db: float | None = None
    """Replaces the config's `min_sqnr_db`."""
    min_device_sqnr_db: float | Literal["off"] = 6.0
    """How closely a device's outputs must agree with the host's."""
    export_timeout_s: PositiveFloat = 1800
    """An export that takes longer is ended."""

    @model_validator(mode="before")
    @classmethod
    def _language_defaults(cls, given: Any) -> Any:
        try:
            language = dict(dict(given["source"])["language"])
        except (KeyError, TypeError, ValueError):
            return given
        is_named = language.get("repository") or language.get("folder")
        defaults = {"weights": "pretrained", "configs": ["xnnpack_8da4w"], "export_timeout_s": 5400}
        return defaults | given if is_named else given

    @field_validator("inputs")
    @classmethod
    def _names_differ(cls, inputs: tuple[Input, ...] | None) -> tuple[Input, ...] | None:
        names = [each.name for each in inputs or () if each.name]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"two inputs have the name {twice!r}. Give each its own")
        return inputs

    @field_validator("params")
    @classmethod
    def _sizes_are_numbers(cls, params: Params, info: ValidationInfo) -> Params:
        """A parameter that is a size of an input is a whole number, even in quotes."""
        sizes = {size for each in info.data.get("inputs") or () for size in each.shape}
        return {
            name: int(value) if name in sizes and str(value).isdecimal() else value
            for name, value in params.items()
        }

    @field_validator("quality", mode="before")
    @classmethod
    def _known_metric(cls, given: Any) -> Any:
        given, metrics = function_if_named(given), QUALITY_METRICS
        if not isinstance(given, Function) and given not in metrics:
            raise ValueError(
                f"{given!r} is not a metric or function. {suggest(str(given), metrics)}"
            )
        return given

    @field_validator("min_device_sqnr_db", mode="before")
    @classmethod
    def _false_is_off(cls, given: Any) -> Any:
        return "off" if given is False else given

    @model_validator(mode="after")
    def _complete(self) -> Self:
        source = self.source
        reserved = {"threads", "weights", "prompt_tokens", "new_tokens"}
        if taken := reserved & {*self.params, *self.dynamic}:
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
        if self.base and not (self.is_language and (self.base.repository or self.base.folder)):
            raise ValueError("base goes only with a language model, and needs repository or folder")
        if (source.pte or source.language) and (self.data.calibration or self.dynamic):
            raise ValueError(
                "a pte or language source takes no data.calibration or dynamic; remove them"
            )
        return self

    @model_validator(mode="after")
    def _sizes_are_known(self) -> Self:
        named = {size for each in self.inputs or () for size in each.shape if isinstance(size, str)}
        if unknown := named - self.params.keys() - self.dynamic.keys():
            raise ValueError(
                f"the size {min(unknown)!r} in inputs is neither a positive number nor one of "
                f"params. {suggest(min(unknown), self.params)}"
            )
        for name, sizes in self.dynamic.items():
            if name not in named:
                raise ValueError(f"no shape in inputs has the dynamic size {name!r}; use it in one")
            if self.params.get(name, sizes.max) not in range(sizes.min, sizes.max + 1):
                raise ValueError(f"{name} in params must lie from {sizes.min} to {sizes.max}")
        return self

    @property
    def reads(self) -> list[Path]:
        """The files and folders on this machine that its export reads."""
        source = self.source
        folder = source.language.folder if source.language else None
        named = (source.function_file, source.pte, self.tokenizer, folder, *self.files)
        return [*filter(None, named), *self.data_reads]

    @property
    def data_reads(self) -> list[Path]:
        """The folders of its data, and the files of its data and quality functions."""
        named = (self.data.calibration, self.data.evaluation, self.quality)
        paths = (each.file if isinstance(each, Function) else each for each in named)
        return [path for path in paths if isinstance(path, Path)]

    @property
    def is_language(self) -> bool:
        return bool(self.source.language or self.tokenizer)

    @property
    def export_params(self) -> Params:
        """What `--set` may change in the export, with the defaults."""
        return {name: value for name, value in self.params.items() if name not in self.dynamic}

    @property
    def lap_params(self) -> Params:
        """What `--set` may change in a lap besides the threads, with the defaults."""
        if self.is_language:
            return {"prompt_tokens": 64, "new_tokens": 64}
        return {name: self.params.get(name, sizes.max) for name, sizes in self.dynamic.items()}

    def shapes_at(self, params: Params) -> dict[int, tuple[int, ...]]:
        """The shape of each input that has a dynamic size, by its index, for a job's parameters."""
        sizes = {name: each.max for name, each in self.dynamic.items()}
        known: dict[Any, Any] = self.params | sizes | params
        return {
            index: tuple(known.get(size, size) for size in each.shape)
            for index, each in enumerate(self.inputs or ())
            if self.dynamic.keys() & each.shape
        }
