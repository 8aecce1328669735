"""Asks every device how it is, all at once, so that a hung one holds up no other."""

import math
import threading
import time
from collections.abc import Container, Sequence
from concurrent.futures import Future
from typing import NamedTuple

from coldlap.core.errors import DeviceError
from coldlap.core.lap import Conditions
from coldlap.pools.shell.attached.settings import AttachedPool
from coldlap.pools.shell.attached.transport import Listed, Transport
from coldlap.pools.shell.faults import no_root
from coldlap.pools.shell.identity import Identity
from coldlap.pools.shell.script import scripts_for
from coldlap.pools.shell.snapshot import read_snapshot
from coldlap.pools.shell.tags import Tags
from coldlap.system.clock import pause

_GRACE_S = 2


class Probe(NamedTuple):
    address: str
    identity: Identity | None = None
    conditions: Conditions = Conditions()
    problem: str | None = None
    selected: bool = True
    at: float = 0


class Prober:
    def __init__(self, pool: AttachedPool, transport: Transport) -> None:
        self._pool, self._transport = pool, transport
        self._pending: dict[str, tuple[float, Future[Probe]]] = {}
        self._identities: dict[Listed, Identity] = {}
        self._lock = threading.Lock()

    def probe(self, devices: Sequence[Listed], held: Container[str], *, hurry: bool) -> list[Probe]:
        """In a hurry, a slow one is left behind if another could serve. None is asked twice."""
        with self._lock:
            asked = {each.address: self._ask(each, held) for each in devices}
        started, answers, last_s = time.monotonic(), 0, math.inf
        while late := [since for since, future in asked.values() if not future.done()]:
            usable = sum(future.done() and _usable(future.result()) for _, future in asked.values())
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
        if not (transport.is_named(device, listed.address) and transport.is_described(identity)):
            return Probe(listed.address, identity, selected=False)
        if device in held:  # Reading its sensors would disturb a lap.
            return Probe(listed.address, identity)
        if pool.root and not shell.may_become_root(identity):
            identity = self._identities[listed] = shell.identify(try_root=True)
        problem = transport.problem_with(identity)
        if pool.root and not shell.may_become_root(identity):
            problem = problem or no_root(pool)
        tags = Tags(shell.run(scripts_for(pool.system).look))
        conditions = read_snapshot(tags, "now").conditions
        return Probe(listed.address, identity, conditions, problem, at=time.time())


def _usable(probe: Probe) -> bool:
    return probe.selected and not probe.problem
