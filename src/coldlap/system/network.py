"""Keeps other web origins, strangers and proxies away from coldlap's servers."""

import ipaddress
import os
from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies_environment

from coldlap.core.errors import InputError

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Receive, Send], Awaitable[None]]

CREDENTIALS = "PREFECT_SERVER_API_AUTH_STRING"


def credentials() -> str | None:
    """The one `user:password` of the Prefect server and the dashboard."""
    return os.environ.get(CREDENTIALS) or None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def require_safe_address(host: str) -> None:
    if not is_loopback(host) and not all((credentials() or "").partition(":")):
        raise InputError(
            f"--host {host} is open to other machines, and whoever reaches the server can run "
            f"commands on its workers. Set {CREDENTIALS}=USER:PASSWORD, or leave --host out."
        )


def refusal(method: str, headers: Mapping[str, str], *, has_credentials: bool) -> str | None:
    host = headers.get("host", "")
    try:
        name, origin = urlsplit(f"//{host}").hostname, urlsplit(headers.get("origin", f"//{host}"))
    except ValueError:
        return "The Host or Origin header is malformed."
    # A page can point its own name at 127.0.0.1, and so become the same origin.
    if not has_credentials and not is_loopback(name or ""):
        return "Without credentials this server answers only to a loopback name."
    following_a_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
    foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site") and not following_a_link
    return "Requests from other origins are refused." if foreign or origin.netloc != host else None


class SameOrigin:
    """ASGI middleware. CORS alone would hide the answer from a page, yet carry out its request."""

    def __init__(self, app: App) -> None:
        self.app = app

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        why = None
        if scope["type"] != "lifespan":
            headers = {
                key.decode("latin-1"): value.decode("latin-1") for key, value in scope["headers"]
            }
            why = refusal(scope.get("method", ""), headers, has_credentials=bool(credentials()))
        if why is None:
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            plain = [(b"content-type", b"text/plain")]
            await send({"type": "http.response.start", "status": 403, "headers": plain})
            await send({"type": "http.response.body", "body": why.encode()})


_SCHEMES = ("http", "https", "socks5", "socks5h")


def bypass_proxy(*hosts: str | None) -> None:
    """For loopback and these hosts, in this process and in those that it starts."""
    proxies = getproxies_environment()
    exempt = list(filter(None, proxies.pop("no", "").split(",")))
    if not proxies or "*" in exempt:
        return
    exempt += filter(None, ("localhost", "127.0.0.1", "::1", *hosts))
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(dict.fromkeys(exempt))
    for kind in proxies.keys() & {"http", "https", "all"}:
        scheme, found, rest = proxies[kind].partition("://")
        # httpx refuses an unknown scheme even for an address that needs no proxy.
        if found and scheme == "socks":  # As GNOME writes it.
            os.environ[f"{kind}_proxy"] = f"socks5://{rest}"
        elif found and scheme.lower() not in _SCHEMES:
            raise InputError(
                f"{kind.upper()}_PROXY names a {scheme} proxy, which Prefect's client cannot use. "
                f"Unset it, or name one of: {', '.join(_SCHEMES)}."
            )
