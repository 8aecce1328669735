"""What a model lacks for a request, and why a pool or a runtime cannot run a program."""

import ast
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from coldlap.core.config import Function
from coldlap.core.errors import InputError, ProgramError, unknown
from coldlap.core.job import Export, Job
from coldlap.core.metric import METRICS, OF_LANGUAGE_MODELS
from coldlap.core.model import Model
from coldlap.core.pool import Pool
from coldlap.core.program import Program
from coldlap.core.request import Request, is_program
from coldlap.core.requirement import OF_QUALITY, ON_TEXT, QUALITY_LOSS
from coldlap.core.runtime import Build, RuntimeSpec
from coldlap.export.families import config_in, params_of
from coldlap.export.key import version_of
from coldlap.runners.base import Runner
from coldlap.runners.layout import backends_of, operators_of
from coldlap.runtimes.contents import (
    missing_from,
    missing_from_build,
    missing_from_wheels,
    missing_message,
)
from coldlap.runtimes.python import environment_of
from coldlap.system.machine import total_gb
from coldlap.system.serving import RefusalError
from coldlap.system.text import read_text

_OF_META = ("consolidated.00.pth", "original/consolidated.00.pth")
_IN_A_FOLDER = (*_OF_META, "*.safetensors")
_IN_A_DOWNLOAD = (*_OF_META, "config.json")
"""A finished download of a repository has one of these files."""
MOST_TEXT_BYTES = 4_000_000
_PLAIN_BASES = (["Module"], ["nn.Module"], ["torch.nn.Module"])


def require_metric(jobs: Iterable[Job], name: str | None, *, or_quality: bool = False) -> None:
    """Refuses a metric that is unknown, or that the model of one of these jobs does not have."""
    if name and name not in (known := (*METRICS, *OF_QUALITY * or_quality)):
        raise unknown("metric", name, known)
    for export in (job.export for job in jobs if not job.skip):
        model = export.model
        if name in OF_QUALITY:
            _require_quality(export, name)
        elif name in OF_LANGUAGE_MODELS and not model.is_language:
            raise InputError(
                f"{model.name} is not a language model, so it has no {name}. Name another metric, "
                "such as latency_ms. If it is a .pte file of a language model, add --tokenizer."
            )


def require_data(data: Path, models: Iterable[Model]) -> None:
    if not data.exists():
        raise InputError(f"--data names {data}, which does not exist. Correct the path.")
    for model in models:
        if model.is_language:
            text_in(data)
        elif not data.is_dir():
            raise InputError(
                f"--data names the file {data}, and {model.name} needs a folder with one file for "
                "each sample. See docs/quality.md."
            )


def text_in(data: Function | Path) -> str:
    """The text on which a language model is scored."""
    if isinstance(data, Function) or data.is_dir():
        raise InputError(
            f"A language model is scored on one text file, and {data.name} is not one. "
            "Join your texts into a file, and name that."
        )
    return read_text(data, MOST_TEXT_BYTES)


def require_lasting_store(jobs: Iterable[Job]) -> None:
    """Refuses to spend money in CI with a store that each job makes anew."""
    variable = os.environ.get
    database, is_github = variable("COLDLAP_DATABASE_URL", ""), variable("GITHUB_ACTIONS")
    is_ci = is_github or variable("CI", "").lower() not in ("", "0", "false")
    has_own_disk = not is_github or variable("RUNNER_ENVIRONMENT") == "self-hosted"
    is_named = bool(database or variable("COLDLAP_HOME"))
    if not is_ci or database.startswith("postgres") or (is_named and has_own_disk):
        return
    for pool in (job.pool for job in jobs if job.pool.abilities.paid and not job.skip):
        raise InputError(
            f"{pool.name} costs money, and this CI job has no lasting store, so the daily limit on "
            "spending would start from 0 in every job. Set COLDLAP_DATABASE_URL to a PostgreSQL "
            "database. On a machine of your own, COLDLAP_HOME may name a folder that outlives jobs."
        )


def require_weights(model: Model, weights: str) -> None:
    """Refuses weights that the model's source cannot give. None of the user's code is run."""
    file, _, name = (model.source.function or "").rpartition(":")
    if file and weights != model.weights and _lacks_argument(Path(file), name, "weights"):
        raise InputError(
            f"{name} in {file} cannot give {weights} weights. "
            "Give it an argument named weights, or leave --weights out."
        )
    if not (language := model.source.language) or weights != "pretrained":
        return
    if not (language.folder or language.repository):
        raise InputError(
            f"{model.name} cannot give pretrained weights, since its file names no source of them. "
            "Set source.language.repository or folder, or measure with --weights seeded."
        )
    if (folder := language.folder) and not any(any(folder.glob(f)) for f in _IN_A_FOLDER):
        raise InputError(
            f"{model.name} cannot give pretrained weights, since {folder} has no "
            "consolidated.00.pth and no .safetensors file. Put its checkpoint there, or measure "
            "with --weights seeded."
        )
    if folder and not any((folder / file).exists() for file in _OF_META):
        try:
            params_of(config_in(folder))
        except RefusalError as error:
            raise InputError(str(error)) from None


def require_plausible_inputs(model: Model) -> None:
    """Refuses the shapes that no image model of torchvision or timm takes."""
    if not (model.source.torchvision or model.source.timm) or not model.inputs:
        return
    shape = model.inputs[0].shape
    is_channels_last = len(shape) == 4 and shape[3] == 3 and shape[1] not in (1, 3)
    if len(shape) < 4 or is_channels_last:
        raise InputError(
            f"{model.name} takes images as [batch, channels, height, width], and its file gives "
            f"{list(shape)}. Write the shape like [1, 3, 224, 224]."
        )


def obstacle(export: Export, pool: Pool | None) -> str | None:
    """The reason to skip an export on a pool. Only what the pool's file states counts."""
    model, name = export.model, export.config
    if not export.suits_model:
        return f"{model.name} has no config {name}; it has {', '.join(model.configs)}."
    config = export.lowering
    if pool and config and config.platforms and pool.platform not in config.platforms:
        return _only_on(name, config.platforms, pool)
    toolchain = config and config.toolchain
    if toolchain and not export.python and not version_of(toolchain, None):
        return f"{name} cannot be exported without its toolchain. Run `pip install {toolchain}`."
    return _unmet(export, pool) if pool else None


def is_gated(export: Export) -> bool:
    """Whether its weights must come from a repository that only some accounts may read."""
    language = export.model.source.language
    is_remote = language and language.gated and not language.folder
    return bool(is_remote) and export.weights == "pretrained"


def missing_weights(export: Export, *, ask_hub: bool = False) -> str | None:
    """Says so if the weights are gated and this machine has no folder, download or token for them.

    With `ask_hub`, a token that Hugging Face refuses counts as none. Otherwise nothing is sent.
    """
    language = export.model.source.language
    if not language or not is_gated(export):
        return None
    from huggingface_hub import get_token, try_to_load_from_cache

    repository, revision = language.repository or "", language.revision
    with suppress(ValueError):  # The export reports a repository whose name is malformed.
        files = (try_to_load_from_cache(repository, f, revision=revision) for f in _IN_A_DOWNLOAD)
        if any(isinstance(file, str) for file in files):
            return None
    if get_token() and not (ask_hub and _is_refused(repository, revision)):
        return None
    return f"No access to {repository}. {language.ways_to_weights}"


def unsupported_by_runtime(request: Request, export: Export, spec: RuntimeSpec) -> str | None:
    """The reason to skip an export, as far as it can be told without fetching or building."""
    missing = []
    if spec.from_wheel:
        missing = missing_from_wheels(_needed_by(export))
    elif spec.python and spec.python.exists() and export.lowering and export.lowering.backend:
        libraries = environment_of(spec.python).libraries
        missing = missing_from(libraries, [export.lowering.backend]) if libraries else []
    return _reason(request, export, spec, missing)


def unsupported_by_build(
    request: Request, export: Export, spec: RuntimeSpec, build: Build, runner: Runner
) -> str | None:
    try:
        missing = missing_from_build(build, runner, _needed_by(export))
    except ProgramError:
        return None  # The build lacks the runner itself, which fails the job and skips nothing.
    return _reason(request, export, spec, missing, build)


def require_support(build: Build, runner: Runner, program: Program) -> None:
    """Fails an exported program that needs more than the build has, whatever its config said."""
    needed = [*backends_of(program.path), *operators_of(program.path)]
    if missing := missing_from_build(build, runner, needed):
        raise ProgramError(missing_message(build.name, missing, bool(build.architecture), build))


def _require_quality(export: Export, metric: str) -> None:
    model = export.model
    if not export.data:
        raise InputError(
            f"{model.name} has no data on which to measure its quality. "
            "Give --data, or add data.evaluation to the model's file."
        )
    if metric in ON_TEXT and not model.is_language:
        raise InputError(
            f"{model.name} is not a language model, so it has no {metric}. Use quality."
        )
    if export.weights == "seeded" and model.is_language:
        if metric == "perplexity" or not export.has_float_model:
            raise InputError(
                f"With seeded weights, {model.name} has no {metric}. Use its pretrained weights."
            )
    elif metric in (QUALITY_LOSS, "kl_divergence") and not export.has_float_model:
        way = (
            "Require perplexity instead, or name the float model as base in the model's file."
            if model.is_language
            else "Require quality instead, or run `coldlap compare` on it and the float program."
        )
        raise InputError(f"{model.name} has no float model, and so no {metric}. {way}")
    if metric == QUALITY_LOSS and model.quality == "sqnr" and not model.is_language:
        raise InputError(
            f"The quality of {model.name} is an SQNR, which has no {metric}. Set quality to "
            "accuracy, top1, cosine or a function in its file, or require quality in decibels."
        )


def _lacks_argument(file: Path, name: str, argument: str) -> bool:
    """Whether the source shows that a function or class lacks it. In doubt, the export decides."""
    try:
        found = _last_named(name, ast.parse(file.read_bytes()).body)
    except (OSError, SyntaxError, ValueError):
        return False
    if isinstance(found, ast.ClassDef) and not found.decorator_list:
        is_plain_module = [ast.unparse(base) for base in found.bases] in _PLAIN_BASES
        if not (found := _last_named("__init__", found.body)):
            return is_plain_module
    match found:
        case ast.FunctionDef(args=args, decorator_list=[]) | ast.Assign(value=ast.Lambda(args)):
            return argument not in (each.arg for each in (*args.args, *args.kwonlyargs))
    return False


def _last_named(name: str, body: list[ast.stmt]) -> ast.stmt | None:
    for statement in reversed(body):
        targets = statement.targets if isinstance(statement, ast.Assign) else []
        if name in (getattr(statement, "name", None), *map(ast.unparse, targets)):
            return statement
    return None


def _is_refused(repository: str, revision: str | None) -> bool:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from huggingface_hub.errors import GatedRepoError

    try:
        get_hf_file_metadata(hf_hub_url(repository, "config.json", revision=revision))
    except Exception as error:  # Any other fault is the export's to meet and report.
        return isinstance(error, GatedRepoError)
    return False


def _unmet(export: Export, pool: Pool) -> str | None:
    name, needs = export.model.name, export.model.needs
    if needs.platforms and pool.platform not in needs.platforms:
        return _only_on(name, needs.platforms, pool)
    memory_gb = pool.memory_gb or (total_gb() if pool.abilities.this_machine else None)
    if needs.memory_gb and memory_gb and memory_gb < needs.memory_gb:
        return (
            f"{name} needs {needs.memory_gb:g} GB of memory, and {pool.name} has {memory_gb:.3g}."
        )
    least = needs.os_version.get(pool.platform)
    if least and pool.os_version and _version(pool.os_version) < _version(least):
        return f"{name} needs OS version {least}, and {pool.name} has {pool.os_version}."
    return None


def _only_on(name: str, platforms: tuple[str, ...], pool: Pool) -> str:
    return f"{name} runs only on {', '.join(platforms)} pools, and {pool.name} is not one."


def _version(text: str) -> list[int]:
    return [*map(int, re.findall(r"\d+", text)), 0, 0, 0][:3]


def _reason(
    request: Request,
    export: Export,
    spec: RuntimeSpec,
    missing: list[str],
    build: Build | None = None,
) -> str | None:
    """A lab's model is skipped, so that the others go on. A file was asked for outright."""
    reason = missing_message(spec.name, missing, spec.from_wheel, build) if missing else None
    if reason and export.model.source.pte and any(map(is_program, request.models)):
        raise InputError(f"{export.model.name} cannot run. {reason}")
    return reason


def _needed_by(export: Export) -> list[str]:
    if path := export.model.source.pte:
        return [*backends_of(path), *operators_of(path)]
    config = export.lowering
    return [*filter(None, [config.backend]), *config.operators] if config else []
