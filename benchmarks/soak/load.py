"""Keeps runs going while faults strike, as a team's CI would, and restarts dead machines."""

import threading
import time
from contextlib import suppress
from itertools import count

import httpx

from benchmarks.soak.lab import BOARDS, CLOUD, DESKS, SCHEDULED
from coldlap.core.errors import StoreError
from coldlap.plugins import EXPERIMENTS
from coldlap.store.results import iter_results

_AT_ONCE = 2
_STUCK_S = 90
"""A run that takes longer keeps no other from being started."""
_OVER = ("COMPLETED", "CANCELLED")


class Load(threading.Thread):
    def __init__(self, lab, chance):
        super().__init__(daemon=True)
        self._lab, self._chance = lab, chance
        self._going, self._turns = {}, count()
        self.wanted, self._ended = True, threading.Event()
        # However short the soak, its checks then have an upload and a paid run to look at.
        self._start({"models": ["tiny"], "pools": [DESKS[0], CLOUD, BOARDS], "laps": 2})

    def run(self):
        while not self._ended.wait(2):
            for machine in self._lab.machines:
                machine.keep_running()
            with suppress(httpx.HTTPError, StoreError):
                if self.wanted:
                    self._top_up()

    def wind_down(self):
        self.wanted = False
        scheduled = self._lab.api.deployments()[SCHEDULED]
        assert not scheduled["paused"], "a restart has paused the schedule"
        self._lab.api.post(f"/deployments/{scheduled['id']}/pause_deployment")

    def close(self):
        self._ended.set()
        self.join()

    def _top_up(self):
        for run, started in list(self._going.items()):
            if self._lab.api.state(run)["type"] in _OVER or time.monotonic() - started > _STUCK_S:
                del self._going[run]
        if len(self._going) < _AT_ONCE:
            if self._chance.random() < 0.6:
                self._start(self._request())
            else:
                self._start_another_experiment()

    def _start_another_experiment(self):
        """Each in its turn. Only the board has coldlap's own runner."""
        desk, tiny = self._chance.choice(DESKS), {"models": ["tiny"]}
        either, few = self._chance.choice([desk, CLOUD]), {"pairs": 6, "margin": 0.2}
        earlier = list(iter_results(self._lab.home.db, pools=BOARDS, status="trusted", limit=1))
        asked = {
            "compare": {"a": "tiny", "b": "tiny", "pool": either, **few},
            "sustain": tiny | {"pools": [BOARDS], "duration": 2, "repeats": 2},
            "choose": tiny | {"pools": [desk], "configs": ["xnnpack_fp32"], "budget_s": 1},
            "profile": {"a": "tiny", "pool": BOARDS, "laps": 2},
            "bisect": {"model": "tiny", "runtimes": ["android", "slower"], "pool": desk, **few},
            "reproduce": {"result": earlier[0].id if earlier else None},
        }
        assert asked.keys() | {"benchmark"} == set(EXPERIMENTS)
        name = list(asked)[next(self._turns) % len(asked)]
        if name != "reproduce" or earlier:
            self._start(asked[name], name)

    def _request(self):
        chance = self._chance
        pools = [chance.choice(DESKS), *[CLOUD] * (chance.random() < 0.5)]
        pools += ["host"] * (chance.random() < 0.2)
        pools += [BOARDS] * (chance.random() < 0.6)
        # An iPhone cannot be told its threads, so its jobs in a sweep are skipped.
        sweeps = chance.random() < (0.2 if CLOUD in pools else 1)
        sweep = {"params": {"threads": [1, 2, 3, 4]}} if sweeps else {}
        return {"models": ["tiny"], "pools": pools, "laps": chance.randint(4, 8), **sweep}

    def _start(self, parameters, experiment="benchmark"):
        api = self._lab.api
        path = f"/deployments/{api.deployments()[f'on_demand_{experiment}']['id']}/create_flow_run"
        run = api.post(path, parameters=parameters)["id"]
        self._going[run] = time.monotonic()
