import json

import pytest

from coldlap.core.errors import ProgramError
from coldlap.runners import llama_main


def output(**changes):
    report = {
        "prompt_tokens": 20,
        "generated_tokens": 9,
        "model_load_start_ms": 1000,
        "model_load_end_ms": 1700,
        "inference_start_ms": 2000,
        "prompt_eval_end_ms": 2100,
        "first_token_ms": 2100,
        "inference_end_ms": 2400,
        "a_later_key": 1,
    }
    return f"some text\nPyTorchObserver {json.dumps(report | changes)}\r\n"


def test_rates_come_from_the_spans_of_the_report():
    [report] = llama_main.read(output())
    assert report.timings.samples_ms == (400,)
    assert report.timings.values == {
        "load_ms": 700,
        "first_token_ms": 100,
        "prefill_tokens_per_s": 200,
        "decode_tokens_per_s": 30,
    }


def test_a_span_too_short_for_the_clock_is_unknown():
    [report] = llama_main.read(output(prompt_eval_end_ms=2000, first_token_ms=2000))
    assert set(report.timings.values) == {"load_ms", "decode_tokens_per_s"}


def test_a_generation_that_stopped_early_is_refused():
    [report] = llama_main.read(output())
    assert llama_main.timings_for(report, 20, 10).notes == ()
    with pytest.raises(ProgramError, match="wrote 10 tokens where new_tokens is 64"):
        llama_main.timings_for(report, 20, 64)


def test_a_prompt_of_another_length_is_noted():
    [report] = llama_main.read(output())
    assert "as 20 tokens" in llama_main.timings_for(report, 19, 10).notes[0]


@pytest.mark.parametrize(
    ("log", "reason"),
    [
        ("some text", "no PyTorchObserver line"),
        ('PyTorchObserver {"prompt_tokens": 3}', "unreadable: generated_tokens"),
        (output(inference_end_ms=5), "do not advance"),
    ],
)
def test_output_without_a_sound_report_is_refused(log, reason):
    with pytest.raises(ProgramError, match=reason):
        _ = llama_main.read(log)[0].timings


def test_real_logs_are_read(shared):
    folder = shared / "samples/android"
    [report] = llama_main.read((folder / "llama-main-galaxy-s24.txt").read_text())
    assert (report.prompt_tokens, report.generated_tokens) == (14, 54)
    assert report.timings.values == pytest.approx(
        {
            "load_ms": 2277,
            "first_token_ms": 164,
            "prefill_tokens_per_s": 85.365854,
            "decode_tokens_per_s": 52.682927,
        }
    )
    with pytest.raises(ProgramError, match=r"failed: No method named 'kv_forward' in program$"):
        llama_main.read((folder / "llama-runner-abort.txt").read_text())
