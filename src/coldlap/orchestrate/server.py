"""Starts coldlap's own Prefect server. This does not import Prefect, so the two load at once."""

import os
import socket
import sys
import time
from contextlib import suppress

import httpx
import psutil
from filelock import FileLock

from coldlap.core.errors import DeviceError, InputError
from coldlap.orchestrate.environment import prefect_settings
from coldlap.store.home import Home
from coldlap.system.child import Child
from coldlap.system.clock import pause

_START_S = 600

_SETTINGS = {
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_SERVER_UI_API_URL": "/api",
    "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": "",
    "PREFECT_SERVER_DATABASE_TIMEOUT": "60",
    "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "20",
}


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=512)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}:{port}: {error}. Choose another port.") from None
    # asyncio does not set it on a socket made this way, and each answer would wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def await_health(what: str, url: str, child: Child) -> None:
    deadline = time.monotonic() + _START_S
    with httpx.Client(trust_env=False, timeout=2) as client:
        while child.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if client.get(url).is_success:
                    return
            pause(0.1)
    raise DeviceError(f"{what} did not start. It said:\n{child.last_output()}")


class Server:
    """A passing server has no UI and no scheduler. It serves one command."""

    def __init__(self, home: Home, listener: socket.socket, *, passing: bool) -> None:
        self.api = f"{url_of(listener)}/api"
        (folder := home.path / "prefect").mkdir(exist_ok=True)
        self._lock = FileLock(folder / "start.lock", thread_local=False)
        self._migrated = folder / "migrated"
        # Two servers that create the tables at once trip over each other.
        if not self._migrated.exists():
            self._lock.acquire()
        kind = "passing" if passing else "lasting"
        self.child = Child(
            [
                sys.executable,
                "-P",
                "-m",
                "coldlap.orchestrate.server_main",
                kind,
                str(listener.fileno()),
            ],
            env=_SETTINGS
            | prefect_settings(home)
            | {"PREFECT_SERVER_UI_STATIC_DIRECTORY": str(folder / "ui")},
            pass_fds=[listener.fileno()],
            log=None if passing else home.log("server"),
        )

    def wait_until_ready(self) -> None:
        await_health("The Prefect server", f"{self.api}/health", self.child)
        self._migrated.touch()
        self._lock.release()
        self._keep_off_the_last_core()

    def close(self, grace_s: float = 0) -> None:
        self.child.close(grace_s)
        self._lock.release()

    def _keep_off_the_last_core(self) -> None:
        """Laps on the host take the last cores."""
        if hasattr(os, "sched_getaffinity"):
            cores = sorted(os.sched_getaffinity(0))
            with suppress(OSError, psutil.Error):
                for thread in psutil.Process(self.child.process.pid).threads():
                    os.sched_setaffinity(thread.id, cores[: max(len(cores) // 2, 1)])
