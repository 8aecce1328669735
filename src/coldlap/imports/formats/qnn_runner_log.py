"""The log of `qnn_executor_runner`, and of other vendors' runners that report as it does."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from statistics import fmean

from coldlap.imports.draft import Draft
from coldlap.imports.formats import draft_of, known, text_of
from coldlap.imports.source import Source
from coldlap.runners.log import Timings, cause_in

_NAME = "qnn_executor_runner"
_LOADED = re.compile(r"Model file (.+?) is loaded\.")
# The line that begins with "Total" repeats those above it.
_TOOK = re.compile(r"(?<!Total )\b([1-9]\d{0,17}) inferences? took [\d.]+ ms, avg (\d+\.?\d*) ms")
_TOTAL = re.compile(r"Total ([1-9]\d{0,17}) inferences? took [\d.]+ ms, avg (\d+\.?\d*) ms")
_HARMLESS = re.compile(r".*ignoring error from.*")
_FATAL = re.compile(r"(?:^|\s)F(?: [\d:.]+ executorch:|[ /]ExecuTorch)", re.MULTILINE)
_ONLY_MEANS = "The runner logs only the mean of its iterations, so each sample is such a mean."


def recognises(source: Source) -> bool:
    log = source.log
    has_means = " took " in log and (_TOOK.search(log) or _TOTAL.search(log))
    return f"{_NAME}.cpp" in log or bool(has_means)


def read(source: Source) -> Iterator[Draft]:
    text = text_of(source)
    config = "qnn" if "qnn" in text.lower() else None
    before, *parts = _LOADED.split(text)
    timed: dict[str, list[Timings]] = {}
    for path, log in [("", before), *zip(parts[::2], parts[1::2], strict=True)]:
        model, means = PurePosixPath(path).stem, _TOOK.findall(log) or _TOTAL.findall(log)
        cause = cause_in(_HARMLESS.sub("", log))
        # It logs the time before it checks whether the method ran.
        if _FATAL.search(log) or (
            cause and not means and "successfully" not in log and (path or not parts)
        ):
            yield Draft(known(model=model, config=config), failure=f"{_NAME} failed: {cause}")
        elif means:
            timed.setdefault(model, []).append(_timings(means))
        elif path or not parts:
            source.skip(None, f"{_NAME} logged no timings. Run it with --input_list_path.")
    for model, processes in timed.items():
        yield draft_of(source, processes, about=known(model=model, config=config))


def _timings(means: list[tuple[str, str]]) -> Timings:
    """Each of `means` is a number of iterations and their mean."""
    counts, samples_ms = [int(count) for count, _ in means], tuple(float(ms) for _, ms in means)
    return Timings(
        samples_ms=samples_ms,
        values={},
        notes=(_ONLY_MEANS,),
        iterations=sum(counts),
        mean_ms=fmean(samples_ms, counts) if len(set(counts)) > 1 else None,
    )
