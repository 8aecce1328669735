"""coldlap's own Prefect server: Prefect's app, closed to other origins, in a child process."""

import asyncio
import json
import os
import random
import socket
import sys
import time
from contextlib import suppress

import httpx
import psutil
from starlette.requests import Request

from coldlap.core.errors import DeviceError, InputError
from coldlap.core.request import with_public_labels, without_emptied
from coldlap.orchestrate.environment import TAG, prefect_settings
from coldlap.store.home import Home
from coldlap.system import collect_garbage_less
from coldlap.system.child import Child
from coldlap.system.clock import pause
from coldlap.system.network import App, Message, Receive, SameOrigin, Send

_START_S, _LOCKED_S = 600, 60
_NEW_RUN = "/create_flow_run"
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


def start_server(home: Home, listener: socket.socket) -> Child:
    """Returns once the server answers."""
    (folder := home.path / "prefect").mkdir(exist_ok=True)
    ui = {"PREFECT_SERVER_UI_STATIC_DIRECTORY": str(folder / "ui")}
    child = Child(
        [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
        env=_SETTINGS | prefect_settings(home) | ui,
        pass_fds=[listener.fileno()],
        log=home.log("server"),
    )
    try:
        await_health("The Prefect server", f"{url_of(listener)}/api/health", child)
    except BaseException:
        child.close()
        raise
    if hasattr(os, "sched_getaffinity"):  # Laps on the host take the last cores.
        cores = sorted(os.sched_getaffinity(0))
        with suppress(OSError, psutil.Error):
            for thread in psutil.Process(child.process.pid).threads():
                os.sched_setaffinity(thread.id, cores[: max(len(cores) // 2, 1)])
    return child


def await_health(what: str, url: str, child: Child) -> None:
    deadline = time.monotonic() + _START_S
    with httpx.Client(trust_env=False, timeout=2) as client:
        while child.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if client.get(url).is_success:
                    return
            pause(0.1)
    raise DeviceError(f"{what} did not start. It said:\n{child.last_output()}")


class _KeepEmptied:
    """ASGI middleware that keeps a field empty once it was emptied in Prefect's run form.

    The form leaves such a field out, and the server would fill in the deployment's default, and so
    measure the very model that was just removed. A label typed there loses its secrets too.
    Scripts send no Origin header, and still get the defaults.
    """

    def __init__(self, app: App) -> None:
        self._app = app

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        starts_a_run = scope["type"] == "http" and scope["path"].endswith(_NEW_RUN)
        if not starts_a_run or "origin" not in (request := Request(scope, receive)).headers:
            return await self._app(scope, receive, send)
        return await self._app(scope, _replaying(await self._body_of(request), receive), send)

    async def _body_of(self, request: Request) -> bytes:
        headers = {key: value for key, value in request.headers.items() if key == "authorization"}
        async with httpx.AsyncClient(transport=httpx.ASGITransport(self._app)) as client:
            found = await client.get(str(request.url).partition(_NEW_RUN)[0], headers=headers)
        with suppress(ValueError, KeyError, TypeError):  # The server says what is wrong with it.
            asked, deployment = await request.json(), found.json()
            if asked["parameters"] and TAG in deployment["tags"]:
                given = without_emptied(with_public_labels(dict(asked["parameters"])))
                parameters = dict.fromkeys(deployment["parameters"]) | given
                return json.dumps(asked | {"parameters": parameters}).encode()
        return await request.body()


class _OutwaitLock:
    """ASGI middleware that asks again while Prefect answers 503 because SQLite is locked.

    A transaction that has read and then wants to write is refused at once, whatever the database's
    timeout. Prefect's Python client tries again, but its own pages do not.
    """

    def __init__(self, app: App) -> None:
        self._app = app

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] == "GET":
            return await self._app(scope, receive, send)
        body, deadline = await Request(scope, receive).body(), time.monotonic() + _LOCKED_S
        while await self._is_refused(scope, _replaying(body, receive), send, deadline):
            await asyncio.sleep(random.uniform(0.05, 0.25))
        return None

    async def _is_refused(self, scope: Message, receive: Receive, send: Send, until: float) -> bool:
        refused = False

        async def unless_refused(message: Message) -> None:
            nonlocal refused
            refused |= message.get("status") == 503 and time.monotonic() < until
            if not refused:
                await send(message)

        try:
            await self._app(dict(scope), receive, unless_refused)
        except Exception:  # Starlette raises the error after it has answered.
            if not refused:
                raise
        return refused


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


def _serve(descriptor: int) -> None:
    collect_garbage_less()
    import uvicorn
    from prefect.server.api.server import create_app

    app = SameOrigin(_KeepEmptied(_OutwaitLock(create_app(final=True))))
    config = uvicorn.Config(
        app, log_level="warning", timeout_keep_alive=75, timeout_graceful_shutdown=3
    )
    uvicorn.Server(config).run(sockets=[socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
