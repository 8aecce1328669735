"""The parameters that flows share, with the help text of the run form.

`choices` names what the form offers for each, and is filled in from the lab.
"""

from typing import Annotated, Any, Literal

from pydantic import Field

from coldlap.core.base import Value


def _help(text: str, choices: str | None = None) -> Any:
    return Field(description=text, json_schema_extra={"choices": choices} if choices else None)


Models = Annotated[list[str], _help("The models to measure.", "models")]
Configs = Annotated[
    list[str] | None, _help("How to export them. Left out, each model's first.", "configs")
]
Pools = Annotated[list[str] | None, _help("Where to measure. Left out, the host.", "pools")]
PoolName = Annotated[str, _help("Where to measure.", "pools")]
Runtime = Annotated[
    str | None, _help("The build of ExecuTorch. Left out, each pool's own.", "runtimes")
]
Ref = Annotated[
    str | None,
    _help("A branch, commit or pull/NUMBER/head to build, if the runtime follows a repository."),
]
Laps = Annotated[int | None, _help("A fixed number of laps. Left out, the pool decides.")]
Sweep = Annotated[
    dict[str, list[Value]] | None, _help('A job for each combination, as in {"threads": [1, 2]}.')
]
WeightsChoice = Annotated[
    Literal["pretrained", "seeded"] | None, _help("Left out, what each model's file says.")
]
Label = Annotated[str | None, _help("Only a label for the results. To measure a commit, give ref.")]
Tokenizer = Annotated[str | None, _help("The tokenizer of a .pte file.", "nothing")]
Resume = Annotated[
    str | None,
    _help("The id of a run. What it lacks is measured, and the other fields are not used."),
]
Method = Annotated[str | None, _help("Left out, forward, or else each method that takes inputs.")]
Inputs = Annotated[str | None, _help("A .npz, .safetensors or .pt file of inputs.", "nothing")]
Shapes = Annotated[
    dict[str, list[str]] | None,
    _help('The shapes of dynamic inputs, by index, as in {"0": ["2x64", "8x64"]}.'),
]
Require = Annotated[list[str] | None, _help("Limits, such as p90_ms<20 or quality>=0.9.")]
