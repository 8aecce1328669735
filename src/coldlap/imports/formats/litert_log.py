"""The log of `benchmark_model`, from LiteRT or TensorFlow Lite. It counts in microseconds."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from coldlap.imports.cells import rescaled
from coldlap.imports.draft import Draft
from coldlap.imports.formats import draft_of, known, text_of
from coldlap.imports.source import Source
from coldlap.runners.log import Timings

_N = r"(\d+\.?\d*(?:e[-+]\d+)?)"
_MARKS = re.compile(
    r"[Ii]nference timings in us:|Warmup \(avg\): +[\d.]+ ms|Graph: \[.*\.tflite\]"
    r"|Running benchmark for at least \d+ iterations"
)
_COUNT = re.compile(r"count=(\d{1,18}) ")
_CAUSE = re.compile(r"(?:ERROR: |Failed|Benchmarking f).*")
_ONCE = ("Graph: [", "timings in us", "BENCHMARK RESULTS")
# Each figure as the old and the new tool print it, with the factor to its unit.
_FIGURES: dict[str, list[tuple[str, float]]] = {
    "latency_ms": [
        (rf"timings in us:.*(?:Inference \(avg\)|no stats|Inference): {_N}", 1e-3),
        (rf"count=\d+ first=.* avg={_N}", 1e-3),
        (rf"Inference \(avg\): +{_N} ms", 1),
    ],
    "median_ms": [(rf"count=\d+ first=.* median={_N}", 1e-3)],
    "load_ms": [(rf"timings in us:.*Init: {_N}", 1e-3), (rf"Model initialization: +{_N} ms", 1)],
    "first_inference_ms": [
        (rf"timings in us:.*First inference: {_N}", 1e-3),
        (rf"(?:Warmup \(first\)|First inference): +{_N} ms", 1),
    ],
    "peak_memory_mb": [(rf"periodic monitoring: {_N}", 1), (rf"Peak memory: +{_N} MB", 1)],
    "memory_footprint_mb": [
        (rf"\(MB\): init=\S+ overall={_N}", 1),
        (rf"Overall footprint: +{_N}", 1),
    ],
}
_DELEGATE = re.compile(
    r"Explicitly applied (\w+) delegate|Created TensorFlow Lite (?:delegate for )?(\w+)"
    r"|Use (gpu|npu|NNAPI): \[1\]"
)


def recognises(source: Source) -> bool:
    return bool(_MARKS.search(source.log))


def read(source: Source) -> Iterator[Draft]:
    alike: dict[tuple[str, str, str], list[Timings]] = {}
    for log in _processes(text_of(source)):
        graph = re.search(r"(?:Graph: \[|Loaded model |Loading model from: )([^\]\n]+)", log)
        model = PurePosixPath(graph[1].strip()).stem if graph else ""
        delegates = sorted(_DELEGATE.findall(log), key=lambda found: not found[0])
        config = "_".join(["litert", *("".join(each).lower() for each in delegates[:1])])
        threads = re.search(r"(?:Num threads|#threads used for CPU inference): ?\[(\d+)\]", log)
        figures = dict(_figures(log))
        if "latency_ms" in figures:
            mean, counts = (figures.pop("latency_ms"),), _COUNT.findall(_timed_part(log))
            timings = Timings(samples_ms=mean, values=figures, iterations=next(iter(counts), None))
            alike.setdefault((model, config, threads[1] if threads else ""), []).append(timings)
        elif "Benchmarking failed" in log:
            failure = f"benchmark_model failed: {_CAUSE.findall(log)[0]}"
            yield Draft(known(config=config, model=model), failure=failure)
        elif graph or _MARKS.search(log):
            source.skip(None, f"the log of {model or 'benchmark_model'} ends before its timings")
    for (model, config, count), processes in alike.items():
        params = {"threads": int(count)} if count else {}
        draft = draft_of(source, processes, about=known(config=config, model=model), params=params)
        draft.notes = ("Its latency is the mean of the iterations, as benchmark_model reports it.",)
        yield draft


def _processes(text: str) -> Iterator[str]:
    """Splits the log where a process starts or, in a filtered log, where a line comes again."""
    lines: list[str] = []
    seen: set[str] = set()
    for line in text.splitlines():
        once = {mark for mark in _ONCE if mark in line}
        if "STARTING!" in line or once & seen:
            yield "\n".join(lines)
            lines, seen = [], set()
        lines.append(line)
        seen |= once
    yield "\n".join(lines)


def _timed_part(log: str) -> str:
    # The warm-up's line of statistics comes first. An operator profile has such lines too.
    head = re.split("timings in us|BENCHMARK RESULTS", log)[0]
    return head[max(head.rfind("count="), 0) :] if head != log else ""


def _figures(log: str) -> Iterator[tuple[str, float]]:
    timed = _timed_part(log)
    for name, forms in _FIGURES.items():
        for pattern, factor in forms:
            if found := re.findall(pattern, timed if pattern.startswith("count=") else log):
                yield name, rescaled(found[-1], factor)
                break
