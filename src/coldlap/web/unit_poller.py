"""Asks this machine's pools about their units, in the background and only while someone looks."""

import math
import threading
import time

from coldlap.core.errors import ColdlapError
from coldlap.lab.lab import Lab
from coldlap.orchestrate.environment import running_up
from coldlap.pools.base import DeviceState
from coldlap.pools.kinds import driver_for
from coldlap.pools.overview import overview
from coldlap.store.home import Home

EVERY_S = 10


class UnitPoller:
    def __init__(self, home: Home) -> None:
        self._home, self._busy, self._ended = home, threading.Lock(), -math.inf
        self.seen_at = 0.0
        self.devices: list[DeviceState] = []
        self.problems: dict[str, str] = {}

    def refresh(self, lab: Lab) -> None:
        """Returns at once. A phone that does not answer must not hold up a page."""
        if time.monotonic() - self._ended > EVERY_S and self._busy.acquire(blocking=False):
            threading.Thread(target=self._poll, args=(lab,), daemon=True).start()

    def _poll(self, lab: Lab) -> None:
        try:
            drivers = [driver_for(lab.pool(name), self._home) for name in self._pools_here(lab)]
            found = overview(self._home, drivers, account=False)
            broken = {"The lab": " ".join(lab.problems)} if lab.problems else {}
            self.seen_at, self.devices = time.time(), found.devices
            self.problems = found.problems | broken
        except ColdlapError as error:
            self.problems = {"The lab": str(error)}
        finally:
            self._ended = time.monotonic()
            self._busy.release()

    def _pools_here(self, lab: Lab) -> list[str]:
        """In a shared store, adb would report the phones of another machine's pool as gone."""
        if self._home.db.is_sqlite:
            return list(lab.pools)
        return list(up.pools) if (up := running_up(self._home)) else []
