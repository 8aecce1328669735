"""Plans the methods, shapes and inputs of jobs, and holds them against the program where it can.

What was asked for joins a job's parameters, as `method`, `shape0` and `inputs`, so that each choice
has a series of its own.
"""

from collections.abc import Iterator
from typing import NamedTuple

from coldlap.core.base import Params
from coldlap.core.errors import InputError
from coldlap.core.inputs import Feed, GivenFile, shape_text
from coldlap.core.job import Export
from coldlap.core.model import Model
from coldlap.core.request import Request
from coldlap.export.given import weights_of
from coldlap.inputs import fitting as sources
from coldlap.inputs.fitting import require_shapes
from coldlap.lab.sweep import CONTEXT, methods_asked, shape_combinations
from coldlap.runners.base import Runner
from coldlap.runners.layout import Method, main_method, methods_of
from coldlap.runners.values import DTYPES
from coldlap.store.home import Home

_OR_OURS = ", or use a runtime with coldlap's own runner"


class PlannedFeed(NamedTuple):
    feed: Feed
    params: Params = {}
    skip: str | None = None


def feeds_of(
    home: Home, request: Request, export: Export, runner: Runner, file: GivenFile | None
) -> Iterator[PlannedFeed]:
    model = export.model
    names, combinations = methods_asked(model, request), shape_combinations(model, request)
    if model.is_language:
        if names or file or any(combinations):
            raise InputError(
                f"{model.name} is a language model, which is fed token ids. Leave --method, "
                "--inputs and --shape out, and set prompt_tokens and new_tokens instead."
            )
        yield PlannedFeed(Feed())
        return
    methods = _known_methods(export)
    several = [name for name, each in methods.items() if each.inputs and "forward" not in methods]
    default = main_method(methods).name if methods and len(several) < 2 else None
    # With no `forward`, nothing says which method matters, so each is measured under its name.
    unasked = several if not default and runner.abilities.any_method else []
    has_data = bool(model.source.pte and weights_of(model.source.pte))
    for name in names or unasked or [""]:
        method = sources.method_named(methods, name) if methods else None
        if method:
            _require_inputs(home, export, method, file)
        for shapes in combinations:
            if method:
                require_shapes(method, shapes)
            feed = Feed(method=name or None, file=file, shapes=shapes)
            if name == (default or "forward"):
                feed = feed.but(method=None)
            skip = _cannot_be_asked(runner, feed) or (
                method and runner_obstacle(runner, method, has_data)
            )
            yield PlannedFeed(feed, _as_params(model, feed), skip)


def at_sizes(planned: PlannedFeed, model: Model, params: Params, runner: Runner) -> PlannedFeed:
    """With the shapes that a job's dynamic sizes give the inputs for which none was asked."""
    for name, sizes in model.dynamic.items():
        if params.get(name, sizes.max) != sizes.max and not runner.abilities.inputs:
            skip = f"{_feeds_its_own(runner)}, so it cannot measure {name}={params[name]}."
            return planned._replace(skip=planned.skip or skip)
    feed = planned.feed
    return planned._replace(feed=feed.but(shapes=model.shapes_at(params) | feed.shapes))


def context_of(export: Export) -> int | None:
    """The most tokens that a language model's program holds, where that is known."""
    source = export.model.source
    if source.language and export.lowering:
        settings = export.lowering.settings
        return int(settings.get("export.max_context_length", source.language.context))
    methods = methods_of(source.pte) if source.pte and export.model.is_language else {}
    inputs = main_method(methods).inputs if methods else ()
    if len(inputs) == 1 and len(inputs[0].shape) == 2:  # With no cache, it is fed all each time.
        return inputs[0].shape[1]
    names = [name for name in ("get_max_context_len", "get_max_seq_len") if name in methods]
    return next((int(s.number) for name in names for s in methods[name].outputs if s.number), None)


def require_room(model: Model, context: int | None, params: Params) -> None:
    names = [name for name in (CONTEXT, "prompt_tokens", "new_tokens") if name in params]
    if context and (total := sum(int(params[name]) for name in names)) > context:
        longer = (
            "raise source.language.context in its file"
            if model.source.language
            else "export it with a longer context"
        )
        asked = " and ".join(f"{name}={params[name]}" for name in names)
        raise InputError(
            f"{model.name} holds {context} tokens, but {asked} come to {total}. "
            f"Lower them with --set, or {longer}."
        )


def runner_obstacle(runner: Runner, method: Method, has_data: bool) -> str | None:
    """Why this runner would abort on the method."""
    for index, slot in enumerate(method.inputs):
        can_be_given = slot.dtype == "none" or slot.number is not None
        if slot.dtype in DTYPES or (can_be_given and runner.abilities.inputs):
            continue
        return (
            f"Input {index} of {method.name} is not a tensor ({slot.dtype}), and the {runner.name} "
            f"runner cannot feed it. Export the model without it{_OR_OURS * can_be_given}."
        )
    if has_data and not runner.abilities.data_files:
        return (
            f"The {runner.name} runner cannot load weights from a .ptd file. "
            f"Export the model with its weights inside{_OR_OURS}."
        )
    return None


def _known_methods(export: Export) -> dict[str, Method]:
    """Before an export, only a model's file tells what its program will take."""
    if export.model.source.pte:
        return methods_of(export.model.source.pte)
    slots = tuple(sources.declared_slots(export.model, export.params))
    return {"forward": Method("forward", slots, (), (), (), "")} if slots else {}


def _require_inputs(home: Home, export: Export, method: Method, file: GivenFile | None) -> None:
    model = export.model
    if file and (model.source.pte or "arr_0" in sources.arrays_in(home, file).by_name):
        # Arrays that have names must wait for the export, which learns the model's own.
        sources.given_inputs(home, file, method)
    elif not file and model.source.pte and model.inputs:
        sources.declared_inputs(model, export.params, method)


def _cannot_be_asked(runner: Runner, feed: Feed) -> str | None:
    if feed.method and not runner.abilities.any_method:
        return f"The {runner.name} runner picks the method itself. Leave --method out{_OR_OURS}."
    if (feed.file or feed.shapes) and not runner.abilities.inputs:
        return f"{_feeds_its_own(runner)}. Leave --inputs and --shape out{_OR_OURS}."
    return None


def _feeds_its_own(runner: Runner) -> str:
    return f"The {runner.name} runner makes up its own inputs, at their largest shape"


def _as_params(model: Model, feed: Feed) -> Params:
    params: Params = {"method": feed.method} if feed.method else {}
    params |= {"inputs": feed.file.path.name} if feed.file else {}
    params |= {f"shape{index}": shape_text(shape) for index, shape in sorted(feed.shapes.items())}
    if taken := params.keys() & model.params.keys():
        raise InputError(
            f"{model.name} has a parameter named {min(taken)!r}, which this option needs for the "
            "name of the series. Rename it in the model's file."
        )
    return params
