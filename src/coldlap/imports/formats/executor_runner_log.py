"""The log of ExecuTorch's stock `executor_runner`."""

from coldlap.core.errors import ProgramError
from coldlap.imports.draft import Draft
from coldlap.imports.formats import draft_of, text_of
from coldlap.imports.source import Source
from coldlap.runners import executor_runner
from coldlap.runners.log import cause_in

PRIORITY = -1
"""Other runners began as copies of it, and keep some of its lines."""


def recognises(source: Source) -> bool:
    return executor_runner.recognises(source.log)


def read(source: Source) -> list[Draft]:
    text = text_of(source)
    try:
        return [draft_of(source, executor_runner.read(text))]
    except ProgramError as error:
        # An error that the runner logged and then got past is not a failure.
        _, succeeded, after = text.rpartition("Model executed successfully.")
        got_past = succeeded and not cause_in(after)
        if not isinstance(error, executor_runner.NoTimingsError) and not got_past:
            return [Draft(failure=str(error))]
    source.skip(None, executor_runner.NO_TIMINGS)
    return []
