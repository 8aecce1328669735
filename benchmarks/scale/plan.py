"""`coldlap run` of a sweep on the host, through Prefect, with one lap of a tiny Llama a job."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.scale.usage import usage_of
from coldlap.store.home import Home
from coldlap.store.results import iter_results
from tests.support.cli import COMMAND
from tests.support.labs import make_lab, stock
from tests.support.loopback import keep_to_loopback

MODEL, PROMPTS = "llama-spinquant", 200


def main(sizes):
    keep_to_loopback()
    with tempfile.TemporaryDirectory() as folder:
        lab = make_lab(Path(folder, "lab"))
        exporting = Home(Path(os.environ.get("TEST_PROGRAMS") or Path(folder, "programs")))
        for jobs in sizes:
            home = Home(Path(folder, str(jobs)))
            stock(exporting, home, lab, MODEL)
            # Spread evenly, so that a job is the same work at each size.
            prompts = ",".join(map(str, range(1, PROMPTS + 1, 10 * PROMPTS // jobs)))
            argv = [*COMMAND, "run", MODEL, "--laps", "1", "--set", f"prompt_tokens={prompts}"]
            argv += ["--set", "new_tokens=1,2,3,4,5,6,7,8,9,10", "--lab", lab]
            quiet = {"env": os.environ | {"COLDLAP_HOME": str(home.path)}}
            quiet["stderr"] = subprocess.DEVNULL
            print(f"{jobs} jobs, --dry-run: {usage_of([*argv, '--dry-run'], **quiet)}")
            usage = usage_of(argv, **quiet)
            assert sum(1 for _ in iter_results(home.db, status="measured", laps=False)) == jobs
            print(f"{jobs} jobs, measured: {usage}", flush=True)


if __name__ == "__main__":
    main([int(each) for each in sys.argv[1:]] or [200, 2000])
