"""Exports, checks and measures the catalog on the host, and prints the table of docs/models.md.

Arguments narrow it to some models. Gated or large downloads are replaced by seeded weights, which
each row says.
"""

import sys

from coldlap import api
from coldlap.core.words import mebibytes, span
from coldlap.publish.tables import as_markdown, cell


def row(result):
    named = {
        "model": result.model.rpartition("/")[2],
        "config": result.config,
        "weights": result.weights,
    }
    program, check = result.program, result.program.check
    return named | {
        "export": span(program.export_s),
        "export peak": f"{program.export_peak_mb / 1024:.1f} GiB",
        "size": mebibytes(program.bytes),
        "SQNR": f"{check.sqnr_db:.0f} dB",
        "delegated": f"{check.delegated_share:.0%}",
        **{label: cell(result, name) for label, name in columns(program).items()},
    }


def columns(program):
    rates = {"prefill": "prefill_tokens_per_s", "decode": "decode_tokens_per_s"}
    speeds = rates if program.tokenizer else {"latency": "latency_ms"}
    return speeds | {"load": "load_ms", "memory": "peak_memory_mb"}


def main(names):
    names = names or [model.name for model in api.models()]
    real = [name for name in names if "smollm2" in name.lower()]
    groups = {"pretrained": real, "seeded": [name for name in names if name not in real]}
    runs = [api.run(api.request(models, weights=kind)) for kind, models in groups.items() if models]
    results = [result for run in runs for result in run.results]
    for language in (False, True):
        chosen = [
            each for each in results if each.trusted and bool(each.program.tokenizer) == language
        ]
        print(as_markdown([row(each) for each in chosen]))
    for result in results:
        if result.reasons or result.program.check.text:
            print(result.title, *result.reasons or [repr(result.program.check.text)])


if __name__ == "__main__":
    main(sys.argv[1:])
