"""Plants regressions in a schedule on two simulated phones, and shows what is alerted when.

    python -m benchmarks.planted_regression

Each run is the real benchmark flow, with a new runtime, through a real adb server.
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from coldlap import api
from coldlap.lab.lab import Lab
from coldlap.orchestrate.current import session
from coldlap.store.changes import list_changes
from coldlap.store.home import Home
from tests.sim.phone import Bench, make_runtime
from tests.support.labs import make_lab
from tests.support.loopback import keep_to_loopback
from tests.support.phones import add_pool

# What happens, in how many runs, the runtime's slowdown, the phones' own, and whether to judge.
STORY = (
    ("history", 14, 1, 1, False),
    ("history, 5 % slower", 12, 1.05, 1, False),
    ("judging starts", 3, 1.05, 1, True),
    ("a hot afternoon", 3, 1.05, 1.08, True),
    ("evening", 2, 1.05, 1, True),
    ("10 % slower", 3, 1.155, 1, True),
)


def main(folder, bench):
    lab = make_lab(folder / "lab")
    add_pool(lab, iterations=5, warmup=2, sampling={"min_laps": 3, "max_laps": 3})
    phones = bench.add(speed=500), bench.add(speed=500)
    runs = [chapter for chapter in STORY for _ in range(chapter[1])]
    with session(Home.open(), Lab(lab)):
        from prefect import tags

        for number, (what, _, slowdown, heat, judged) in enumerate(runs):
            make_runtime(lab / "runtimes/android", slowdown, f"commit{number}")
            for phone in phones:
                phone.slowdown = heat
                phone.set_room(23 if heat == 1 else 28)
            with tags(*["scheduled"] * judged):
                (result,) = api.run(api.request("tiny", pools="phones"), lab=lab).results
            alerted = [each for each in list_changes(Home.open().db) if each.alerted_at]
            latency = result.metrics["latency_ms"].median
            print(f"commit{number} {what}: {latency:.2f} ms, {len(alerted)} alerts", flush=True)
    for change in list_changes(Home.open().db):
        print(f"{change.commit}: {change.size}, {change.standing}")


if __name__ == "__main__":
    keep_to_loopback()
    with TemporaryDirectory() as scratch, Bench(Path(scratch, "phones")) as bench:
        os.environ.update(bench.env, COLDLAP_HOME=f"{scratch}/home")
        main(Path(scratch), bench)
