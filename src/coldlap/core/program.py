"""A program: an exported `.pte`, its companions, and what checking it found."""

from pathlib import Path
from typing import Literal

from coldlap.core.base import Record
from coldlap.core.quality import Quality

Weights = Literal["pretrained", "seeded", "unknown"]

PTE = "model.pte"

SAMPLE_INPUTS = "inputs.clv"
"""The companion that holds the model's own inputs, as a file of values."""

MODULES = "modules.json"
"""The companion that says which module each instruction came from."""

NOISE_WARNING = (
    "It was calibrated on noise, so it may be less accurate than it could be. "
    "Add data.calibration to the model's file before you ship it."
)

_COARSE_DB = 20
_NOTABLE_SHARE = 0.05
_MOST_SPANS = 6


class Part(Record):
    """Slices of one output whose values are far smaller than the rest of it."""

    output: int
    axis: int
    spans: tuple[tuple[int, int], ...]
    """The first and last index of each run of slices. All count from 0."""
    sqnr_db: float

    def describe(self) -> str:
        spans = [str(low) if low == high else f"{low} to {high}" for low, high in self.spans]
        shown = ", ".join(spans[:_MOST_SPANS]) + " and others" * (len(spans) > _MOST_SPANS)
        return (
            f"In output {self.output}, the values at index {shown} of axis {self.axis} are far "
            f"smaller than the rest, and agree with the eager model's to {self.sqnr_db:.1f} dB. "
            "Return them as an output of their own, or choose a config with more precision."
        )


class Check(Record):
    """What was learnt about a program before any device was booked."""

    loads: bool | None = None
    sqnr_db: float | None = None
    """How well its output agrees with the eager model's, over the evaluation data if it has any."""
    bounds_sqnr_db: float | None = None
    """The same at the least and greatest dynamic sizes, where `sqnr_db` is the data's."""
    weakest_part: Part | None = None
    """The small part of an output that agrees least, if any output has one."""
    float_share: float | None = None
    """The share of its weights that stayed float. None unless its config quantizes."""
    delegated_share: float | None = None
    """The share of its operators that a backend took."""
    backends: tuple[str, ...] = ()
    text: str | None = None
    """What a language model wrote when it was tried."""
    unchecked: tuple[str, ...] = ()
    """Each check that could not run, with the reason."""
    warnings: tuple[str, ...] = ()
    input_names: tuple[str, ...] = ()
    """The model's name for each input of the program, where they are known."""
    inputs_from: Literal["data", "function", "file"] | None = None
    """Where its sample inputs came from."""

    @property
    def findings(self) -> list[str]:
        """Sentences on what a user would not expect of a program that passed."""
        found = []
        if self.delegated_share == 0:
            found.append(
                "Nothing was delegated, so all of it runs on the runtime's own kernels. "
                "A config with a back end, such as XNNPACK, may be much faster."
            )
        if (self.float_share or 0) >= _NOTABLE_SHARE:
            found.append(
                f"{self.float_share:.0%} of its weights stayed float, since its config does not "
                "quantize their layers. For a smaller program, try another config or other layers."
            )
        if (part := self.weakest_part) and part.sqnr_db < _COARSE_DB <= (self.sqnr_db or 0):
            found.append(part.describe())
        return found


class Program(Record):
    path: Path
    sha256: str
    bytes: int
    """With its `.ptd` files."""
    weights: Weights
    cached: bool = False
    key: str = ""
    """The hash of all that went into it, under which the cache keeps it."""
    model: str = ""
    config: str = ""
    tokenizer: Path | None = None
    """Set for a language model, and only for one."""
    tokenizer_sha256: str | None = None
    companions: dict[str, str] = {}
    """The other files that lie beside it, by name, with the hash of each."""
    check: Check = Check()
    quality: Quality | None = None
    evaluation_sha256: str | None = None
    """Two quality figures can be compared when this is the same: the samples and the metric."""
    calibration: Literal["data", "noise"] | None = None
    """What it was calibrated on. None when its config needs no calibration."""
    overlap: int = 0
    """How many of its evaluation samples were also calibration samples."""
    versions: dict[str, str] = {}
    hub_commits: dict[str, str] = {}
    """The commit of each Hugging Face repository that its export read."""
    export_s: float | None = None
    export_peak_mb: float | None = None

    @property
    def sample_inputs(self) -> Path | None:
        return self.path.with_name(SAMPLE_INPUTS) if SAMPLE_INPUTS in self.companions else None

    def scores_file(self, evaluation_sha256: str) -> Path:
        return self.path.with_name(f"scores-{evaluation_sha256[:32]}.json")

    @property
    def data(self) -> dict[Path, str]:
        """The `.ptd` files that hold its weights, with the hash of each."""
        files = sorted(self.companions.items())
        return {self.path.with_name(name): sha for name, sha in files if name.endswith(".ptd")}

    @property
    def warnings(self) -> list[str]:
        """Sentences to show wherever its figures are shown."""
        found = [NOISE_WARNING] if self.calibration == "noise" else []
        if self.overlap and self.quality:
            found.append(
                f"{self.overlap} of its {self.quality.samples} evaluation samples are in its "
                "calibration data too, which flatters a calibrated config. Keep the two sets apart."
            )
        return [*found, *self.check.findings, *self.check.warnings]

    def describe_quality(self) -> str:
        """For a table's cell. It is empty when there is nothing to say."""
        parts = [self.quality.describe(briefly=True)] if self.quality else []
        return ", ".join(parts + ["calibrated on noise"] * (self.calibration == "noise"))
