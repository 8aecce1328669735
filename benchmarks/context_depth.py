"""Decoding at a depth, against the last tokens of one long generation.

    python -m benchmarks.context_depth host|ssh [ROUNDS]

The last tokens' time is that of a generation of twice DEPTH tokens, less that of its first half.
`ssh` reaches this machine through a real sshd. It uses the program cache of COLDLAP_HOME.
"""

import json
import random
import sys
import tempfile
from pathlib import Path

from coldlap import api
from coldlap.judge.intervals import estimate
from tests.sim.board import Sshd

DEPTH, PROMPT = 384, 4


def main(pool, rounds=6):
    with tempfile.TemporaryDirectory() as folder, Sshd(Path(folder, "sshd")) as sshd:
        sshd.add(real=True)
        (devices := Path(folder, "devices")).mkdir()
        (devices / "ssh.yaml").write_text(json.dumps(sshd.pool()))
        (devices / "host.yaml").write_text("kind: host")

        def decode_s(depth, new):
            params = {"context_tokens": [depth], "prompt_tokens": [PROMPT], "new_tokens": [new + 1]}
            asked = api.request("smollm2", pools=pool, params=params | {"threads": [1]}, laps=1)
            (result,) = api.run(asked, lab=folder).results
            return new / result.laps[-1].values["decode_tokens_per_s"]

        ratios, shallow = [], []
        for _ in range(int(rounds)):
            three = [(DEPTH, DEPTH), (0, 2 * DEPTH), (0, DEPTH)]
            took = {each: decode_s(*each) for each in random.sample(three, 3)}
            deep, whole, first = map(took.get, three)
            ratios.append(deep / (whole - first))
            shallow.append(deep / first)
    for name, values in (("the last tokens", ratios), ("an empty cache", shallow)):
        found = estimate(values)
        print(f"Time against {name}: {found.median:.3f} ({found.low:.3f} to {found.high:.3f})")


if __name__ == "__main__":
    main(*sys.argv[1:])
