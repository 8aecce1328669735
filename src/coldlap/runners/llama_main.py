"""ExecuTorch's stock `llama_main`: its command line, and the report that it prints."""

import re

from pydantic import NonNegativeInt, PositiveInt, ValidationError

from coldlap.core.abilities import RunnerAbilities
from coldlap.core.base import Record
from coldlap.core.errors import ProgramError
from coldlap.runners.base import Runner
from coldlap.runners.log import Timings, cause_in, first_problem
from coldlap.runners.order import Order

NAME = "llama_main"

_REPORT = re.compile(r"PyTorchObserver (\{.*\})")
_SIGNS = re.compile(r"PyTorchObserver|\btokenizers:\w+\.cpp|llm_runner\w*\.cpp")


class Report(Record):
    """One generation. Its times are ticks since the epoch, whatever their names say."""

    prompt_tokens: PositiveInt
    generated_tokens: NonNegativeInt
    """One fewer than were written: the first token belongs to the prefill."""
    model_load_start_ms: float = 0
    model_load_end_ms: float = 0
    inference_start_ms: float
    prompt_eval_end_ms: float
    first_token_ms: float
    inference_end_ms: float
    SCALING_FACTOR_UNITS_PER_SECOND: PositiveInt = 1000

    @property
    def timings(self) -> Timings:
        tick_ms = 1000 / self.SCALING_FACTOR_UNITS_PER_SECOND
        start, prefilled = self.inference_start_ms, self.prompt_eval_end_ms
        if not start <= prefilled <= self.inference_end_ms or start == self.inference_end_ms:
            raise ProgramError(
                f"The times in the report of {NAME} do not advance: the clock was set meanwhile, "
                "or the generation took under a millisecond."
            )
        prefill_ms = (prefilled - start) * tick_ms
        decode_ms = (self.inference_end_ms - prefilled) * tick_ms
        values = {
            "load_ms": (self.model_load_end_ms - self.model_load_start_ms) * tick_ms,
            "first_token_ms": (self.first_token_ms - start) * tick_ms,
            "prefill_tokens_per_s": prefill_ms and 1000 * self.prompt_tokens / prefill_ms,
            "decode_tokens_per_s": decode_ms and 1000 * self.generated_tokens / decode_ms,
        }
        # A span too short for the clock is unknown, not 0.
        known = {name: value for name, value in values.items() if value > 0}
        return Timings(samples_ms=(prefill_ms + decode_ms,), values=known)


class LlamaMain(Runner):
    name = executable = NAME
    abilities = RunnerAbilities(
        language_models=True, other_models=False, needs_tokenizer=True, load_modes=("mlock",)
    )

    def arguments(self, order: Order) -> list[str]:
        return [
            f"--model_path={order.program}",
            f"--tokenizer_path={order.tokenizer or ''}",
            f"--cpu_threads={order.threads}",
            # It takes only text, and this word is one token in every common vocabulary.
            f"--prompt={' the' * order.prompt_tokens}",
            "--temperature=0",
            "--warmup",
            f"--max_new_tokens={order.new_tokens}",
            "--ignore_eos",
            # Older releases lack the last two flags. `timings_for` checks what they then did.
            f"--seq_len={order.prompt_tokens + order.new_tokens}",
            "--undefok=max_new_tokens,ignore_eos",
        ]

    def read(self, output: str, order: Order) -> Timings:
        return timings_for(read(output)[-1], order.prompt_tokens, order.new_tokens)


def recognises(log: str) -> bool:
    return bool(_SIGNS.search(log))


def read(log: str) -> list[Report]:
    """Each finished generation in the runner's output."""
    try:
        reports = [Report.model_validate_json(text) for text in _REPORT.findall(log)]
    except ValidationError as error:
        raise ProgramError(f"The report of {NAME} is unreadable: {first_problem(error)}.") from None
    if reports:
        return reports
    if cause := cause_in(log):
        raise ProgramError(f"{NAME} failed: {cause}")
    raise ProgramError(f"{NAME} printed no PyTorchObserver line, so nothing was measured.")


def timings_for(report: Report, prompt_tokens: int, new_tokens: int) -> Timings:
    """The timings of a generation, which has to be the one that was asked for."""
    if report.generated_tokens + 1 != new_tokens:
        raise ProgramError(
            f"{NAME} wrote {report.generated_tokens + 1} tokens where new_tokens is {new_tokens}. "
            "Either the model's context is too short, so ask for fewer tokens; or the runner "
            "stopped at an end-of-text token, so build ExecuTorch 1.2 or later."
        )
    if report.prompt_tokens == prompt_tokens:
        return report.timings
    note = (
        f"This tokenizer read the prompt as {report.prompt_tokens} tokens, where prompt_tokens is "
        f"{prompt_tokens}. The rates use the real count."
    )
    return report.timings.but(notes=(note,))
