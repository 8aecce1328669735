"""Asks for the credentials, if any are set, and tells browsers to load nothing from elsewhere."""

import base64
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse

from coldlap.system.network import App, Message, Receive, Send, credentials

_HEADERS = {
    # plotly.js writes its styles into the page.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}
_ASK = PlainTextResponse(
    "Give the user and password of PREFECT_SERVER_API_AUTH_STRING.",
    401,
    {"WWW-Authenticate": 'Basic realm="coldlap", charset="UTF-8"'},
)


class Guard:
    def __init__(self, app: App) -> None:
        self.app = app

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        is_open = scope["type"] == "lifespan" or scope["path"] == "/health"
        answer = self.app if is_open or _is_known(Headers(scope=scope)) else _ASK
        await answer(scope, receive, with_headers)


def _is_known(headers: Headers) -> bool:
    if not (wanted := credentials()):
        return True
    scheme, _, given = headers.get("authorization", "").partition(" ")
    matches = secrets.compare_digest(given.encode(), base64.b64encode(wanted.encode()))
    return matches and scheme.lower() == "basic"
