"""Measures ResNet-18 and MiniLM with real weights in four configs, for docs/evidence.md.

It runs the commands that a user would, and holds each quality figure against that of
`check.py`, which uses no part of coldlap. It needs scikit-image and the `hub` extra.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from coldlap.core.result import Result
from coldlap.output.blocks import Table, markdown_of
from coldlap.output.results import cell

HERE = Path(__file__).parent
EVERY = "xnnpack_fp32,xnnpack_fp16,xnnpack_q8,xnnpack_dq8"
ASKED = {
    "resnet18": ["--config", EVERY],
    "resnet18-noise": [],
    "resnet18-sqnr": [],
    "resnet18-noise-sqnr": [],
    "minilm": ["--config", EVERY, "--set", "tokens=16,128"],
}


def answer_of(*argv):
    return json.loads(subprocess.check_output([sys.executable, *map(str, argv)]))


def coldlap(*arguments):
    return answer_of("-m", "coldlap", *arguments, "--lab", HERE / "lab", "--json")


def rows_for(model, options, folder):
    run = coldlap("run", model, *options, *sys.argv[1:])
    exported = coldlap("export", model, *options, "--out", folder)
    figures = answer_of(HERE / "check.py", model, *exported["copies"])
    configs = [program["config"] for program in exported["programs"]]
    checked = dict(zip(configs, figures, strict=True))
    for result in map(Result.model_validate, run["results"]):
        gap = abs(result.program.quality.value - checked[result.config])
        assert gap < 1e-4, f"The check of {result.title} gives {checked[result.config]}"
        yield {
            "model": model,
            "config": result.config,
            "tokens": str(result.params.get("tokens", "")),
            "latency": cell(result, "latency_ms"),
            "size": cell(result, "size_mb"),
            "quality": result.program.describe_quality(),
            "check.py": f"{checked[result.config]:.5f}",
        }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(
            markdown_of([Table([row for each in ASKED.items() for row in rows_for(*each, folder)])])
        )
