"""coldlap's decode rate of SmolLM2 against ExecuTorch's own runner, interleaved in one run.

A pair takes about 40 s.
"""

import os
import sys
from contextlib import contextmanager

from benchmarks.overhead import compare_with


@contextmanager
def silenced():
    """The runner prints its text and its report from native code."""
    saved = [os.dup(stream) for stream in (1, 2)]
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        for stream in (1, 2):
            os.dup2(nowhere.fileno(), stream)
    try:
        yield
    finally:
        for stream, copy in zip((1, 2), saved, strict=True):
            os.dup2(copy, stream)
            os.close(copy)


def stock_runner(program):
    import executorch.extension.llm.custom_ops.custom_ops
    import executorch.kernels.quantized  # noqa: F401
    from executorch.extension.llm.runner import GenerationConfig, TextLLMRunner

    reports = []
    with silenced():
        runner = TextLLMRunner(str(program.path), str(program.tokenizer))
        for count in (4, 64):  # The first warms up, as a lap does.
            runner.reset()
            config = GenerationConfig(max_new_tokens=count, temperature=0, echo=False)
            runner.generate(" the" * 64, config, lambda text: None, reports.append)
    report = reports[-1]
    assert report.num_generated_tokens == 63, "the runner stopped at an end token"
    return 1000 * 63 / (report.inference_end_ms - report.prompt_eval_end_ms)


if __name__ == "__main__":
    pairs = int(sys.argv[1]) if sys.argv[1:] else 16
    compare_with("smollm2", "decode_tokens_per_s", stock_runner, pairs)
