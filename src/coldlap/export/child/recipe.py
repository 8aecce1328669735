"""Finds and calls what lowers a model: an installed recipe, or a function of the lab's."""

import inspect
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any

from coldlap.export.child.code import Function, accepted_by, load_function
from coldlap.export.child.signature import Inputs
from coldlap.system.serving import RefusalError


class Calibration(Sequence[Inputs]):
    """Samples that notice being read, which is how a recipe is known to calibrate."""

    def __init__(self, samples: list[Inputs], is_noise: bool) -> None:
        self._samples = samples
        self.is_noise = is_noise
        self.was_read = False

    def __getitem__(self, index: Any) -> Any:
        self.was_read = True
        return self._samples[index]

    def __len__(self) -> int:
        return len(self._samples)


def recipe_of(order: dict[str, Any]) -> Function:
    """A wrong setting is refused here, before the model is built."""
    config, own = order["lowering"], order["lowering"]["function"]
    recipe: Function = (
        load_function(own["file"], own["name"], f"function in the config {config['name']}")
        if own
        else resolve_name(order["recipe"])
    )
    signature = inspect.signature(recipe)
    try:
        signature.bind(None, None, **accepted_by(recipe, {"module": None}), **config["settings"])
    except TypeError as error:
        settings = [name for name in list(signature.parameters)[2:] if name != "module"]
        raise RefusalError(
            f"The config {config['name']} does not fit its {'function' if own else 'recipe'}: "
            f"{error}. It is called with the exported model, the calibration data and the "
            f"settings, of which it takes: {', '.join(settings) or 'none'}. Correct the config."
        ) from error
    for name, value in config["settings"].items():
        default = getattr(signature.parameters.get(name), "default", None)
        if isinstance(default, bool) and not isinstance(value, bool):
            raise RefusalError(
                f"The setting {name} of the config {config['name']} is {value!r}. "
                "Write true or false."
            )
    return recipe


def apply(
    recipe: Function, config: dict[str, Any], exported: Any, calibration: Calibration, module: Any
) -> Any:
    eager = accepted_by(recipe, {"module": module})
    lowered = recipe(exported, calibration, **eager, **config["settings"])
    if not (isinstance(lowered, bytes) or hasattr(lowered, "exported_program")):
        raise RefusalError(
            f"The config {config['name']} returned {type(lowered).__name__}. Return what "
            "to_edge_transform_and_lower or to_executorch gives, or the bytes of a program."
        )
    return lowered
