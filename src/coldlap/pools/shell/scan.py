"""Finds the devices of a pool, asks each how it is, and writes the answers to the store."""

import math
import threading
import time
from collections.abc import Collection, Container, Sequence
from concurrent.futures import Future
from typing import NamedTuple
from weakref import WeakValueDictionary

from sqlalchemy import Connection

from coldlap.core.device import Reading, Sighting
from coldlap.core.errors import DeviceError
from coldlap.core.lap import Conditions
from coldlap.leases.curve import Learnt, observe
from coldlap.leases.readiness import Obstacle, gauge_of, obstacle_to_lease
from coldlap.pools.shell.readings import Identity, Tags, read_snapshot
from coldlap.pools.shell.settings import AttachedPool
from coldlap.pools.shell.transport import ABSENT, Listed, Transport
from coldlap.store import devices, leases
from coldlap.store.database import Database
from coldlap.system.clock import pause

_GRACE_S = 2
_STANDS_S = 0.05
"""For waiting claims, a sighting stays valid this long for each device that the pool has."""
_ASKED_AGAIN, _STANDS_AT_MOST_S = 8, 300
"""A claim renews only so many older sightings, so its cost does not grow with the pool.

That is safe because the lap script reads the sensors again before every lap.
"""


class Probe(NamedTuple):
    address: str
    identity: Identity | None = None
    conditions: Conditions = Conditions()
    problem: str | None = None
    selected: bool = True
    at: float = 0


class Scanner:
    def __init__(self, pool: AttachedPool, transport: Transport, db: Database) -> None:
        self._pool, self.transport, self._db = pool, transport, db
        self._prober = _Prober(pool, transport)
        self._lock = threading.Lock()
        self._latest: tuple[float, list[Sighting]] = (-math.inf, [])

    @staticmethod
    def shared(pool: AttachedPool, transport: Transport, db: Database) -> "Scanner":
        """Returns the one scanner that all jobs of this process share for the pool."""
        key = (pool.model_dump_json(), transport.name, db)
        return _in_use.setdefault(key, Scanner(pool, transport, db))

    def for_claim(self, about: Collection[str] | None = None) -> list[Sighting]:
        """Scans for a waiting claim. Claims that arrive during a full scan share the next one."""
        if about is not None:
            return self.scan(hurry=True, reuse=True, about=about)
        asked_at = time.monotonic()
        with self._lock:
            if self._latest[0] < asked_at:
                self._latest = (time.monotonic(), self.scan(hurry=True, reuse=True))
            return self._latest[1]

    def scan(
        self, *, hurry: bool = False, reuse: bool = False, about: Collection[str] | None = None
    ) -> list[Sighting]:
        """Returns every device. A leased one is not disturbed, and is given as last seen."""
        listed, held = self.transport.listed(), leases.active(self._db)
        everywhere = devices.sightings(self._db)
        known = {each.id: each for each in everywhere if each.pool == self._pool.name}
        idle = {name: each for name, each in known.items() if name not in held}
        valid = held.keys() | (self._still_valid(idle, listed, about) if reuse else set())
        kept = {name: each for name, each in known.items() if name in valid and self._named(each)}
        spared = {each.address for each in kept.values()}
        to_ask = [each for each in listed if each.address not in spared]
        probes = self._prober.probe(to_ask, held, hurry=hurry)
        # A board whose name has left the pool's file does not pass that name on.
        naming = [
            s for s in everywhere if not s.boot or s.pool != self._pool.name or self._named(s)
        ]
        by_id = _by_device(probes, naming)
        with self._db.write() as connection:
            seen = {
                name: self._sighting_of(connection, name, probe, known.get(name))
                for name, probe in by_id.items()
                if probe.selected and self._pool.names(name, probe.address)
                if name not in kept
            }
            seen |= self._absent(known, {*by_id, *kept, *(each.address for each in listed)})
            stale = known.keys() - seen.keys() - kept.keys()
            devices.save_sightings(connection, self._pool.name, list(seen.values()), stale)
        return sorted((seen | kept).values(), key=lambda each: each.id)

    def _still_valid(
        self, idle: dict[str, Sighting], listed: list[Listed], about: Collection[str] | None
    ) -> set[str]:
        """Returns the devices that need no new probe: not asked about, or seen since their use."""
        at, freed_s = time.time(), leases.freed_within(self._db, _STANDS_AT_MOST_S)
        connected = {each.address for each in listed if not each.problem}
        usable = [s for s in idle.values() if s.address in connected and s.state != "unavailable"]
        wanted = [seen for seen in usable if about is None or seen.id in about]
        due = {s.id for s in wanted if not 0 <= at - s.at < freed_s.get(s.id, _STANDS_AT_MOST_S)}
        aged = [s for s in wanted if s.id not in due and at - s.at >= _STANDS_S * len(listed)]
        aged.sort(key=lambda seen: (seen.state == "ready", seen.at + (seen.ready_in_s or 0)))
        return {seen.id for seen in usable} - due - {seen.id for seen in aged[:_ASKED_AGAIN]}

    def _named(self, seen: Sighting) -> bool:
        return self._pool.names(seen.id, seen.address)

    def _sighting_of(
        self, connection: Connection, name: str, probe: Probe, last: Sighting | None
    ) -> Sighting:
        cooldown, at = self._pool.cooldown, probe.at or time.time()
        rested_s, identity = leases.rested_s(connection, name), probe.identity
        learnt = Learnt(devices.history(connection, name))
        if gauge := gauge_of(probe.conditions, cooldown.sensors):
            used_at = 0 if rested_s is None else time.time() - rested_s
            reading = Reading(at, gauge.celsius)
            learnt = observe(connection, name, reading, cooldown.settle_s, used_at)
        obstacle = (
            Obstacle("unavailable", probe.problem)
            if probe.problem
            else obstacle_to_lease(probe.conditions, cooldown, *learnt, rested_s, at)
        )
        about = identity.device if identity else last
        return Sighting(
            id=name,
            pool=self._pool.name,
            at=at,
            address=probe.address,
            product=about.product if about else None,
            boot=identity.boot if identity else None,
            architecture=identity.architecture if identity else last and last.architecture,
            simulated=bool(about and about.simulated),
            limit_c=cooldown.limit_c(learnt.history.idle_c),
            conditions=probe.conditions,
            **(obstacle._asdict() if obstacle else {"state": "ready", "ready_in_s": 0}),
        )

    def _absent(self, known: dict[str, Sighting], present: set[str]) -> dict[str, Sighting]:
        """Returns the unlisted devices that the pool names, or that it had within the week."""
        at, pool = time.time(), self._pool
        gone = {
            name: last.but(state="unavailable", reason=ABSENT, ready_in_s=None)
            for name, last in known.items()
            if name not in present and last.product and self._named(last)
            if at - last.at < devices.KEPT_S
        }
        accounted = {*present, *gone, *(each.address for each in gone.values())}
        for name in set(self.transport.expected) - accounted:
            gone[name] = Sighting(
                id=name, pool=pool.name, at=at, address=name, state="unavailable", reason=ABSENT
            )
        return gone


_in_use: WeakValueDictionary[tuple[str, str, Database], Scanner] = WeakValueDictionary()


class _Prober:
    """Asks all devices at once, so that a hung one holds up no other."""

    def __init__(self, pool: AttachedPool, transport: Transport) -> None:
        self._pool, self._transport = pool, transport
        self._pending: dict[str, tuple[float, Future[Probe]]] = {}
        self._identities: dict[Listed, Identity] = {}
        self._lock = threading.Lock()

    def probe(self, listed: Sequence[Listed], held: Container[str], *, hurry: bool) -> list[Probe]:
        """Returns each answer. In a hurry, it waits for no slow device if another could serve."""
        with self._lock:
            asked = {each.address: self._ask(each, held) for each in listed}
        started, answers, last_s = time.monotonic(), 0, math.inf
        while late := [since for since, future in asked.values() if not future.done()]:
            done = [future.result() for _, future in asked.values() if future.done()]
            usable = sum(each.selected and not each.problem for each in done)
            if usable > answers:
                answers, last_s = usable, time.monotonic() - started
            # On a busy machine all are slow, so the grace grows with the latest answer's time.
            if hurry and time.monotonic() > max(late) + _GRACE_S + 2 * last_s:
                break
            pause(0.01)
        return [
            future.result() if future.done() else Probe(address, problem="it is slow to answer")
            for address, (_, future) in asked.items()
        ]

    def _ask(self, listed: Listed, held: Container[str]) -> tuple[float, Future[Probe]]:
        if listed.address not in self._pending or self._pending[listed.address][1].done():
            future: Future[Probe] = Future()
            self._pending[listed.address] = (time.monotonic(), future)
            # Not an executor, whose threads would keep the process from ending.
            threading.Thread(target=self._fulfil, args=(listed, held, future), daemon=True).start()
        return self._pending[listed.address]

    def _fulfil(self, listed: Listed, held: Container[str], future: Future[Probe]) -> None:
        try:
            future.set_result(self._look(listed, held))
        except DeviceError as error:
            reason = str(error).rstrip(".")
            future.set_result(Probe(listed.address, problem=reason[0].lower() + reason[1:]))
        except BaseException as error:
            future.set_exception(error)

    def _look(self, listed: Listed, held: Container[str]) -> Probe:
        if listed.problem:
            return Probe(listed.address, problem=listed.problem)
        pool, transport = self._pool, self._transport
        shell = transport.shell(listed.address)
        known = self._identities.get(listed) if listed.connection_id else None
        identity = self._identities[listed] = known or shell.identify()
        device = identity.device.id
        if not (pool.names(device, listed.address) and pool.describes(identity.properties)):
            return Probe(listed.address, identity, selected=False)
        if device in held:  # Reading its sensors would disturb a lap.
            return Probe(listed.address, identity)
        if pool.root and not shell.may_become_root(identity):
            identity = self._identities[listed] = shell.identify(try_root=True)
        problem = transport.problem_with(identity)
        if identity.missing:
            problem = problem or f"it has no {', '.join(identity.missing)}. {pool.about_programs}"
        if pool.root and not shell.may_become_root(identity):
            problem = problem or pool.without_root
        conditions = read_snapshot(Tags(shell.look()), "now").conditions
        return Probe(listed.address, identity, conditions, problem, at=time.time())


def _by_device(probes: list[Probe], earlier: list[Sighting]) -> dict[str, Probe]:
    """Names each probe's device. One that cannot say who it is keeps its address's last id."""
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
