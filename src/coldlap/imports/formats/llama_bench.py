"""llama.cpp's `llama-bench`, as JSON, JSON Lines, CSV or Markdown."""

import re
from collections.abc import Iterator
from typing import Any

from coldlap.core.base import Params
from coldlap.imports.cells import BadRowError, rescaled, whole_or_text
from coldlap.imports.draft import Draft
from coldlap.imports.formats import keys_of, known, tool_rows
from coldlap.imports.names import pool_named
from coldlap.imports.notation import Dates
from coldlap.imports.source import Source

_HEADER = re.compile(
    r"^\s*\|\s*model\s*\|.*\|\s*test\s*\|\s*t/s\s*\|", re.MULTILINE | re.IGNORECASE
)
_TEST = re.compile(r"(?:pp ?(\d+))?\+?(?:tg ?(\d+))?(?: @ d(\d+))?")
_NO_SETTINGS = re.compile(
    r"build_.*|[cg]pu_info|backends?|model(_.*)?|size|params|n_(prompt|gen|depth)|test(_time)?|t/s"
    r"|(avg|stddev|samples)_[nt]s|cuda|opencl|vulkan|kompute|metal|sycl|rpc|(gpu_)?blas"
    r"|remarks?|notes?|comments?"
)
_NAMES = {"n_threads": "threads", "n_gpu_layers": "ngl", "flash_attn": "fa", "use_mmap": "mmap"}
# A setting at its default is left out, so that a series goes on when a release adds one.
_DEFAULTS = {
    "n_batch": ("2048",),
    "n_ubatch": ("512",),
    "poll": ("50",),
    "type_k": ("f16",),
    "type_v": ("f16",),
    "split_mode": ("layer",),
    "ngl": ("99", "-1"),
    "fa": ("0", "-1"),
    "mmap": ("1",),
    "repack": ("1",),
}
_OFF = ("", "0", "0.0", "0.00", "0x0", "none", "auto")


def recognises(source: Source) -> bool:
    return {"model_type", "avg_ts"} <= keys_of(source.first) or _is_markdown(source)


def read(source: Source) -> Iterator[Draft]:
    if _is_markdown(source):
        yield from _markdown(source)
        return
    dates = Dates(source)
    for line, test in tool_rows(source, text=["build_commit", "model_type", "test_time"]):
        with source.attempt(line):
            tokens = (int(test.get(key, 0)) for key in ("n_prompt", "n_gen", "n_depth"))
            draft = _draft(test, float(test["avg_ts"]), *tokens)
            device = " + ".join(filter(None, (test.get("cpu_info"), test.get("gpu_info"))))
            draft.about |= known(device=device, commit=test.get("build_commit"))
            draft.at, draft.line = dates.read(test["test_time"], line), line
            draft.samples_ms = [rescaled(ns, 1e-6) for ns in test.get("samples_ns", ())]
            yield draft


def _is_markdown(source: Source) -> bool:
    return "t/s" in source.head and bool(_HEADER.search(source.head))


def _markdown(source: Source) -> Iterator[Draft]:
    """Reads the tables of one or more runs, each with its own columns and its build below it."""
    header: list[str] = []
    drafts: list[Draft] = []
    for line, text in enumerate(source.lines(), 1):
        cells = [" ".join(cell.split()) for cell in text.strip().strip("|").split("|")]
        if _HEADER.match(text):
            header = [cell.lower() for cell in cells]
        elif build := re.match(r"\s*build: ([0-9a-f]{7,40})", text):
            for draft in drafts:
                draft.about["commit"] = build[1]
            yield from drafts
            drafts = []
        elif header and len(cells) > 1 and cells[0].strip(":-"):
            with source.attempt(line):
                drafts.append(_row(header, cells))
                drafts[-1].line = line
    yield from drafts


def _row(header: list[str], cells: list[str]) -> Draft:
    test = dict(zip(header, cells, strict=False))
    tokens = _TEST.fullmatch(test.get("test", ""))
    rate = re.fullmatch(r"(\d+\.?\d*)(?: ?\S{1,3} ?([\d.]+))?", test.get("t/s", ""))
    if len(cells) != len(header) or not tokens or not rate:
        raise BadRowError("has no test with its t/s")
    draft = _draft(test, float(rate[1]), *(int(count or 0) for count in tokens.groups()))
    draft.notes += (f"The standard deviation is {rate[2]} tokens/s.",) if rate[2] else ()
    return draft


def _draft(test: dict[str, Any], rate: float, prompt: int, generated: int, depth: int) -> Draft:
    metric = "" if prompt and generated else "prefill_" if prompt else "decode_"
    backend = test.get("backends") or test.get("backend") or ""
    tokens = {"prompt_tokens": prompt, "generated_tokens": generated, "depth": depth}
    model = str(test.get("model_type") or test["model"])
    return Draft(
        {"model": model, "config": pool_named(f"llama_cpp {backend}")},
        {f"{metric}tokens_per_s": rate},
        params={name: count for name, count in tokens.items() if count} | _settings(test),
        notes=("Its rate is the mean of the repetitions, as llama-bench reports it.",),
    )


def _settings(test: dict[str, Any]) -> Params:
    settings: Params = {}
    for key, cell in test.items():
        name, text = _NAMES.get(key, key), str(int(cell) if isinstance(cell, bool) else cell)
        if not _NO_SETTINGS.fullmatch(key) and text not in _DEFAULTS.get(name, _OFF):
            settings[name] = whole_or_text(text)
    return settings
