"""Exports, checks and measures the catalog on the host, and prints the table of docs/evidence.md.

Gated or large downloads are replaced by seeded weights, which each row says.
"""

from coldlap import api
from coldlap.core.words import megabytes, span
from coldlap.output.blocks import Table, markdown_of
from coldlap.output.results import cell

ASKED = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": {"weights": "pretrained"},
    # With no backend a token takes over a second, so a lap of the usual length takes minutes.
    "meta-llama/Llama-3.2-1B": {"params": {"prompt_tokens": [2], "new_tokens": [3]}},
}


def row(result):
    named = {
        "model": result.model.rpartition("/")[2],
        "config": result.config,
        "weights": result.weights,
    }
    program, check = result.program, result.program.check
    return named | {
        "export": span(program.export_s),
        "export peak": f"{program.export_peak_mb / 1000:.1f} GB",
        "size": megabytes(program.bytes),
        "SQNR": f"{check.sqnr_db:.0f} dB",
        "delegated": f"{check.delegated_share:.0%}",
        **{label: cell(result, name) for label, name in columns(program).items()},
    }


def columns(program):
    rates = {"prefill": "prefill_tokens_per_s", "decode": "decode_tokens_per_s"}
    speeds = rates if program.tokenizer else {"latency": "latency_ms"}
    return speeds | {"load": "load_ms", "memory": "peak_memory_mb"}


def main():
    names = [model.name for model in api.models()]
    asked = [api.request(name, **{"weights": "seeded"} | ASKED.get(name, {})) for name in names]
    results = [result for request in asked for result in api.run(request).results]
    for language in (False, True):
        alike = [r for r in results if r.trusted and bool(r.program.tokenizer) == language]
        print(markdown_of([Table([row(each) for each in alike])]))
    for result in results:
        if result.reasons or result.program.check.text:
            print(result.title, *result.reasons or [repr(result.program.check.text)])


if __name__ == "__main__":
    main()
