"""The lab's models, and what of each is cached."""

from contextlib import suppress

from coldlap.core.base import Params, Record
from coldlap.core.errors import InputError
from coldlap.core.model import Model, Needs
from coldlap.core.program import Weights
from coldlap.lab.lab import Lab
from coldlap.steps.preview import is_cached
from coldlap.store.home import Home


class Listed(Record):
    name: str
    aliases: tuple[str, ...]
    description: str
    weights: Weights
    configs: tuple[str, ...]
    params: Params
    needs: Needs
    cached: dict[str, list[Weights]]
    """For each config, the kinds of weights whose program a run would find in the cache."""


def catalog(lab: Lab, home: Home) -> list[Listed]:
    return [
        Listed(
            **model.model_dump(include=set(Listed.model_fields)),
            cached={
                name: found
                for name in lab.configs.of(model)
                if (found := _cached(lab, home, model, name))
            },
        )
        for model in lab.models.values()
    ]


def _cached(lab: Lab, home: Home, model: Model, config: str) -> list[Weights]:
    kinds: list[Weights] = [model.weights] if model.source.pte else ["pretrained", "seeded"]
    with suppress(OSError, InputError):
        orders = [lab.export(model, config, kind, model.export_params) for kind in kinds]
        return [order.weights for order in orders if is_cached(home, order)]
    return []
