"""`up` and `worker`: the processes that serve a lab until they are stopped."""

import logging
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import copy_context
from functools import partial
from typing import NamedTuple

from filelock import FileLock, Timeout

from coldlap.core.errors import DeviceError, InputError
from coldlap.lab.lab import Lab
from coldlap.lab.preview import pool_missing_setup
from coldlap.lab.runtimes import has_runtime
from coldlap.orchestrate import environment
from coldlap.orchestrate.current import connected
from coldlap.orchestrate.deployments import (
    Registered,
    check_deployments,
    ensure_work_pool,
    register,
)
from coldlap.orchestrate.environment import MAIN_QUEUE, Addresses
from coldlap.orchestrate.maintenance import Maintenance, Retention
from coldlap.orchestrate.rest import COMMAND_TIMEOUT_S, Rest, require_answer, server
from coldlap.orchestrate.server import await_health, listen, start_server, url_of
from coldlap.orchestrate.worker import STOP_S, start_worker
from coldlap.store.home import Home
from coldlap.system.child import Child, Service
from coldlap.system.clock import Interrupted, pause
from coldlap.system.machine import this_process
from coldlap.system.network import require_safe_address

log = logging.getLogger(__name__)

_MAINTAIN_EVERY_S = 10


class Up(NamedTuple):
    addresses: Addresses
    deployments: list[Registered]
    serve: Callable[[], None] | None
    """Serves until interrupted. None if this home was up already, and was only updated."""


@contextmanager
def up(
    lab: Lab,
    home: Home,
    host: str = "127.0.0.1",
    port: int = 4200,
    dashboard_port: int | None = None,
    pools: Sequence[str] | None = None,
) -> Iterator[Up]:
    require_safe_address(host)
    environment.reach_directly(home, host)
    retention = Retention.from_environment()
    home.require_addresses()
    with ExitStack() as stack:
        stack.enter_context(connected(home, None))
        checked = check_deployments(lab, home)
        if running := _already_up(stack, lab, home):
            rest = _connect(stack, home, running.api)
            yield Up(running, register(rest, lab, home, checked, running.pools), None)
            return
        served, services = _pools_served(lab, home, pools), []

        def serving(name: str, start: Callable[[], Child], stop_s: float) -> Service:
            services.append(service := Service(name, start, stop_s))
            stack.callback(service.close)
            return service

        dashboard_port = (port and port + 1) if dashboard_port is None else dashboard_port
        with listen(host, dashboard_port) as trial:
            dashboard, dashboard_port = url_of(trial), trial.getsockname()[1]
        if not (api := environment.joined_api()):
            listener = stack.enter_context(listen(host, port))
            api = f"{url_of(listener)}/api"
            serving("Prefect server", partial(start_server, home, listener), 5)
        rest = _connect(stack, home, api)
        board = serving(
            "dashboard", partial(_start_dashboard, lab, home, api, host, dashboard_port), 2
        )
        registered = register(rest, lab, home, checked, served)
        maintenance = Maintenance(home, rest, retention, [lab.pool(name) for name in served])
        maintenance.add_duties_of_up()
        # Before the worker starts, or it would take every run that was missed.
        maintenance.do_what_is_due()
        link = environment.dashboard_url() or dashboard
        start = partial(start_worker, lab.root, home, api, served, [MAIN_QUEUE], link)
        serving("worker", start, STOP_S)
        try:
            await_health("The dashboard", f"{dashboard}/health", board.child)
        except DeviceError as error:
            log.warning("%s\nRuns do not need it, so they are served meanwhile.", error)
        addresses = Addresses(
            api=api, dashboard=dashboard, process=this_process(), lab=lab.root, pools=tuple(served)
        )
        environment.announce(home, addresses)
        stack.callback(environment.announce, home, None)
        yield Up(addresses, registered, partial(_serve, services, maintenance.do_what_is_due))


@contextmanager
def worker(
    lab: Lab, home: Home, pools: Sequence[str] | None = None
) -> Iterator[tuple[list[str], Callable[[], None]]]:
    """Yields the pools that it serves, and the function that serves until interrupted."""
    if not (api := environment.joined_api()):
        raise InputError("Set PREFECT_API_URL to the API address that `coldlap up` printed.")
    if home.db.is_sqlite and not environment.running_up(home):
        raise InputError(
            "A worker stores its results where `coldlap up` does. "
            "Set COLDLAP_DATABASE_URL to the same PostgreSQL database on both machines."
        )
    if not (served := _pools_served(lab, home, pools)):
        raise InputError("No pool is set up on this machine. See `coldlap doctor`, or give --pool.")
    retention = Retention.from_environment()
    with ExitStack() as stack:
        ensure_work_pool(rest := _connect(stack, home, api), served)
        maintenance = Maintenance(home, rest, retention, [lab.pool(name) for name in served])
        maintenance.do_what_is_due()
        start = partial(start_worker, lab.root, home, api, served, [], environment.dashboard_url())
        service = Service("worker", start, STOP_S)
        stack.callback(service.close)
        yield served, partial(_serve, [service], maintenance.do_what_is_due)


def _already_up(stack: ExitStack, lab: Lab, home: Home) -> Addresses | None:
    try:
        stack.enter_context(FileLock(home.path / "up.lock", timeout=0))
    except Timeout:
        if not (running := environment.running_up(home)):
            raise InputError(f"`coldlap up` is starting in {home.path}. Wait for it.") from None
        if running.lab.resolve() != lab.root.resolve():
            raise InputError(
                f"`coldlap up` already serves the lab {running.lab} from this home. "
                "Stop it, or set another COLDLAP_HOME and --port."
            ) from None
        return running
    return None


def _connect(stack: ExitStack, home: Home, api: str) -> Rest:
    require_answer(home, api)
    stack.enter_context(connected(home, api))  # Notification blocks are read by Prefect itself.
    return stack.enter_context(server(home, COMMAND_TIMEOUT_S, api))


def _pools_served(lab: Lab, home: Home, named: Sequence[str] | None) -> list[str]:
    """Those named, or else each pool whose devices and runtime this machine has."""
    if named:
        return [lab.pool(name).name for name in named]
    return [
        pool.name
        for pool in lab.pools.values()
        if has_runtime(lab, pool) and not pool_missing_setup(pool, home)
    ]


def _start_dashboard(lab: Lab, home: Home, api: str, host: str, port: int) -> Child:
    argv = [sys.executable, "-P", "-m", "coldlap", "dashboard", "--host", host, "--port", str(port)]
    settings = {
        "PREFECT_API_URL": api,
        "COLDLAP_LAB": str(lab.root),
        "COLDLAP_HOME": str(home.path),
    }
    return Child(argv, env=settings, log=home.log("dashboard"))


def _serve(services: Sequence[Service], maintain: Callable[[], None]) -> None:
    def keep_maintaining() -> None:
        with suppress(Interrupted):
            while not ended.wait(_MAINTAIN_EVERY_S):
                maintain()

    # Apart, since a duty can wait for the very server that has to be started again.
    ended = threading.Event()
    threading.Thread(target=copy_context().run, args=(keep_maintaining,), daemon=True).start()
    try:
        while True:
            pause(1)
            for service in services:
                service.revive()
    finally:
        ended.set()
