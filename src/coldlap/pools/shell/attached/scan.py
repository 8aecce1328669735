"""Finds the devices of a pool and the state of each, and writes both to the store."""

import math
import threading
import time
from collections.abc import Collection
from weakref import WeakValueDictionary

from sqlalchemy import Connection

from coldlap.core.unit import Reading, UnitStatus
from coldlap.leases.curve import Learnt, observe
from coldlap.leases.readiness import Obstacle, gauge_of, obstacle_to_lease
from coldlap.pools.shell.attached.probes import Probe, Prober
from coldlap.pools.shell.attached.settings import AttachedPool
from coldlap.pools.shell.attached.transport import ABSENT, Listed, Transport
from coldlap.store import leases, units
from coldlap.store.database import Database, now

_STANDS_S = 0.05
"""For waiting claims a status stands this long for each device, which bounds the asking."""
_ASKED_AGAIN, _STANDS_AT_MOST_S = 8, 300
"""Of the older ones a claim has only so many renewed, so its cost does not grow with the pool.

The lap script reads the sensors again before every lap.
"""


class Scanner:
    def __init__(self, pool: AttachedPool, transport: Transport, db: Database) -> None:
        self._pool, self.transport, self._db = pool, transport, db
        self._prober = Prober(pool, transport)
        self._lock = threading.Lock()
        self._latest: tuple[float, list[UnitStatus]] = (-math.inf, [])

    @staticmethod
    def shared(pool: AttachedPool, transport: Transport, name: str, db: Database) -> "Scanner":
        """One for all the jobs of this process that use the pool."""
        key = (pool.model_dump_json(), name, db)
        return _in_use.setdefault(key, Scanner(pool, transport, db))

    def for_claim(self, about: Collection[str] | None = None) -> list[UnitStatus]:
        """Claims that ask about all devices while a scan is under way all get the next one."""
        if about is not None:
            return self.scan(hurry=True, reuse=True, about=about)
        asked_at = time.monotonic()
        with self._lock:
            if self._latest[0] < asked_at:
                self._latest = (time.monotonic(), self.scan(hurry=True, reuse=True))
            return self._latest[1]

    def scan(
        self, *, hurry: bool = False, reuse: bool = False, about: Collection[str] | None = None
    ) -> list[UnitStatus]:
        """A leased device is left in peace, and stands as it was last seen."""
        listed, held = self.transport.listed(), leases.active(self._db)
        everywhere = units.statuses(self._db)
        known = {each.id: each for each in everywhere if each.pool == self._pool.name}
        idle = {name: each for name, each in known.items() if name not in held}
        standing = held.keys() | (self._standing(idle, listed, about) if reuse else set())
        busy = {
            name: each for name, each in known.items() if name in standing and self._named(each)
        }
        in_use = {each.address for each in busy.values()}
        resting = [each for each in listed if each.address not in in_use]
        probes = self._prober.probe(resting, held, hurry=hurry)
        by_id = _by_unit(probes, [each for each in everywhere if self._counts(each)])
        with self._db.write() as connection:
            seen = {
                name: self._status_of(connection, name, probe, known.get(name))
                for name, probe in by_id.items()
                if probe.selected and self.transport.is_named(name, probe.address)
                if name not in busy
            }
            seen |= self._absent(known, {*by_id, *busy, *(each.address for each in listed)})
            stale = known.keys() - seen.keys() - busy.keys()
            units.save_statuses(connection, self._pool.name, list(seen.values()), stale)
        return sorted((seen | busy).values(), key=lambda each: each.id)

    def _standing(
        self, idle: dict[str, UnitStatus], listed: list[Listed], about: Collection[str] | None
    ) -> set[str]:
        """Those that need not be asked: not in question, or seen lately and not used since."""
        at, freed_s = time.time(), leases.freed_within(self._db, _STANDS_AT_MOST_S)
        connected = {each.address for each in listed if not each.problem}
        usable = [s for s in idle.values() if s.address in connected and s.state != "unavailable"]
        wanted = [seen for seen in usable if about is None or seen.id in about]
        due = {s.id for s in wanted if not 0 <= at - s.at < freed_s.get(s.id, _STANDS_AT_MOST_S)}
        aged = [s for s in wanted if s.id not in due and at - s.at >= _STANDS_S * len(listed)]
        aged.sort(key=lambda seen: (seen.state == "ready", seen.at + (seen.ready_in_s or 0)))
        return {seen.id for seen in usable} - due - {seen.id for seen in aged[:_ASKED_AGAIN]}

    def _counts(self, status: UnitStatus) -> bool:
        """A board whose name has left the pool's file does not pass that name on."""
        return not status.boot or status.pool != self._pool.name or self._named(status)

    def _named(self, status: UnitStatus) -> bool:
        return self.transport.is_named(status.id, status.address)

    def _status_of(
        self, connection: Connection, name: str, probe: Probe, last: UnitStatus | None
    ) -> UnitStatus:
        cooldown, at = self._pool.cooldown, probe.at or time.time()
        ended = leases.last_end(connection, name)
        rested_s = None if ended is None else now(connection) - ended
        learnt = Learnt(units.unit(connection, name))
        if gauge := gauge_of(probe.conditions, cooldown.sensors):
            used_at = 0 if rested_s is None else time.time() - rested_s
            reading = Reading(at, gauge.celsius)
            learnt = observe(connection, name, reading, cooldown.settle_s, used_at)
        obstacle = (
            Obstacle("unavailable", probe.problem)
            if probe.problem
            else obstacle_to_lease(probe.conditions, cooldown, *learnt, rested_s, at)
        )
        about = probe.identity.device if probe.identity else last
        return UnitStatus(
            id=name,
            pool=self._pool.name,
            at=at,
            address=probe.address,
            product=about.product if about else None,
            boot=probe.identity.boot if probe.identity else None,
            architecture=probe.identity.device.fingerprint.get("architecture")
            if probe.identity
            else last and last.architecture,
            simulated=bool(about and about.simulated),
            limit_c=cooldown.limit_c(learnt.unit.idle_c),
            conditions=probe.conditions,
            **(obstacle._asdict() if obstacle else {"state": "ready", "ready_in_s": 0}),
        )

    def _absent(self, known: dict[str, UnitStatus], present: set[str]) -> dict[str, UnitStatus]:
        """Phones that the pool names, or had within the week, and that are no longer listed."""
        at, pool = time.time(), self._pool
        gone = {
            name: last.but(state="unavailable", reason=ABSENT, ready_in_s=None)
            for name, last in known.items()
            if name not in present and last.product and self._named(last)
            if at - last.at < units.KEPT_S
        }
        accounted = {*present, *gone, *(each.address for each in gone.values())}
        for name in set(self.transport.expected) - accounted:
            gone[name] = UnitStatus(
                id=name, pool=pool.name, at=at, address=name, state="unavailable", reason=ABSENT
            )
        return gone


_in_use: WeakValueDictionary[tuple[str, str, Database], Scanner] = WeakValueDictionary()


def _by_unit(probes: list[Probe], earlier: list[UnitStatus]) -> dict[str, Probe]:
    """A device that cannot say who it is keeps the id that it last had at that address."""
    ids = {each.address: each.id for each in earlier if each.product}
    by_boot = {each.boot: each.id for each in earlier if each.boot}
    found: dict[str, Probe] = {}
    # Of two names for one device, one that works wins.
    for probe in sorted(probes, key=lambda each: each.problem is not None):
        name = probe.identity.device.id if probe.identity else ids.get(probe.address)
        if name and probe.identity and probe.identity.boot:
            name = by_boot.setdefault(probe.identity.boot, name)
        found.setdefault(name or probe.address, probe)
    return found
