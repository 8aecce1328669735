"""The log of ExecuTorch's `llama_main`. Generations of one length are the laps of one result."""

from collections.abc import Iterator

from coldlap.core.errors import ProgramError
from coldlap.imports.draft import Draft
from coldlap.imports.formats import draft_of, text_of
from coldlap.imports.source import Source
from coldlap.runners import llama_main
from coldlap.runners.log import Timings

PRIORITY = 1


def recognises(source: Source) -> bool:
    return llama_main.recognises(source.log)


def read(source: Source) -> Iterator[Draft]:
    try:
        reports = llama_main.read(text_of(source))
    except ProgramError as error:
        yield Draft(failure=str(error))
        return
    alike: dict[tuple[int, int], list[Timings]] = {}
    for report in reports:
        alike.setdefault((report.prompt_tokens, report.generated_tokens), []).append(report.timings)
    for (prompt, generated), processes in alike.items():
        params = {"prompt_tokens": prompt, "generated_tokens": generated}
        yield draft_of(source, processes, params=params)
