"""Times `--help`, and a cached `coldlap run mv3` with no server and with `coldlap up`."""

import os
import tempfile
import time
from pathlib import Path
from statistics import median

from tests.orchestrate.serving import Machine
from tests.support.cli import coldlap
from tests.support.loopback import keep_to_loopback


def report(what, target_s, count, *arguments):
    times, answers = [], []
    for _ in range(count):
        start = time.perf_counter()
        answers.append(coldlap(*arguments))
        times.append(time.perf_counter() - start)
    assert all(answer.status == 0 for answer in answers), answers
    spread = f"{min(times):.2f} to {max(times):.2f}; target {target_s}"
    print(f"{what}: {median(times):.2f} s ({spread}), load {os.getloadavg()[0]:.1f}")
    return answers


def report_run(what, target_s):
    results = [
        each.json["results"][0] for each in report(what, target_s, 3, "run", "mv3", "--json")
    ]
    assert all(result["program"]["cached"] for result in results)
    latencies = [f"{result['metrics']['latency_ms']['median']:.3f}" for result in results]
    others = median(lap["other_cores"] for result in results for lap in result["laps"])
    print(f"  latency {', '.join(latencies)} ms; other processes kept {others:.2f} cores busy")


def main():
    home = os.environ.get("COLDLAP_HOME")
    keep_to_loopback()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["COLDLAP_HOME"] = home or f"{folder}/home"
        report("--help", 0.3, 11, "--help")
        assert coldlap("run", "mv3").status == 0
        report_run("cached run, no server", 20)
        machine = Machine(Path(folder), {})
        machine.env = os.environ.copy()
        with machine.serving("up", "--port", "0"):
            time.sleep(15)  # The worker is still importing when `up` prints its addresses.
            report_run("cached run, with up", 10)


if __name__ == "__main__":
    main()
