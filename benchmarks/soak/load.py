"""Keeps runs going while faults strike, as a team's CI would, and restarts what has ended."""

import threading
import time
from contextlib import suppress

import httpx

from benchmarks.soak.rig import CLOUD, DESKS, SCHEDULED

_AT_ONCE = 2
_STUCK_S = 90
"""A run that takes longer keeps no other from being started."""
_OVER = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")


class Load(threading.Thread):
    def __init__(self, rig, chance):
        super().__init__(daemon=True)
        self._rig, self._chance = rig, chance
        self._going = {}
        self.wanted, self._ended = True, threading.Event()
        # However short the soak, its checks then have an upload and a paid run to look at.
        self._start({"models": ["tiny"], "pools": [DESKS[0], CLOUD], "laps": 2})

    def run(self):
        while not self._ended.wait(2):
            for machine in self._rig.machines:
                machine.keep_running()
            with suppress(httpx.HTTPError):
                if self.wanted:
                    self._top_up()

    def wind_down(self):
        self.wanted = False
        scheduled = self._rig.api.deployments()[SCHEDULED]
        assert not scheduled["paused"], "a restart has paused the schedule"
        self._rig.api.post(f"/deployments/{scheduled['id']}/pause_deployment")

    def close(self):
        self._ended.set()
        self.join()

    def _top_up(self):
        for run, (started, parameters) in list(self._going.items()):
            state = self._rig.api.state(run)["type"]
            if state in _OVER or time.monotonic() - started > _STUCK_S:
                del self._going[run]
                if state in ("FAILED", "CRASHED") and self._chance.random() < 0.3:
                    self._start({"resume": run} | parameters)
        if len(self._going) < _AT_ONCE:
            self._start(self._request())

    def _request(self):
        chance = self._chance
        pools = [chance.choice(DESKS), *[CLOUD] * (chance.random() < 0.5)]
        pools += ["host"] * (chance.random() < 0.2)
        # An iPhone cannot be told its threads, so its jobs in a sweep are skipped.
        sweeps = chance.random() < (0.2 if CLOUD in pools else 1)
        sweep = {"params": {"threads": [1, 2, 3, 4]}} if sweeps else {}
        return {"models": ["tiny"], "pools": pools, "laps": chance.randint(4, 8), **sweep}

    def _start(self, parameters):
        api = self._rig.api
        path = f"/deployments/{api.deployments()['on_demand']['id']}/create_flow_run"
        run = api.post(path, parameters=parameters)["id"]
        self._going[run] = (time.monotonic(), parameters)
