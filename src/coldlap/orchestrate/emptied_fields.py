"""Keeps a field that was emptied in Prefect's run form empty.

The form leaves such a field out, and the server would fill in the deployment's default, and so
measure the very model that was just removed. A label that was typed there loses its secrets too.
"""

import json
from contextlib import suppress

import httpx
from fastapi import Request

from coldlap.core.request import with_public_labels
from coldlap.orchestrate.environment import TAG
from coldlap.system.network import App, Message, Receive, Send

_START = "/create_flow_run"


class KeepEmptied:
    """ASGI middleware. Scripts send no Origin header, and still get the defaults."""

    def __init__(self, app: App) -> None:
        self._app = app

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        starts_a_run = scope["type"] == "http" and scope["path"].endswith(_START)
        if not starts_a_run or "origin" not in (request := Request(scope, receive)).headers:
            return await self._app(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": await self._body_of(request)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send)

    async def _body_of(self, request: Request) -> bytes:
        headers = {key: value for key, value in request.headers.items() if key == "authorization"}
        async with httpx.AsyncClient(transport=httpx.ASGITransport(self._app)) as client:
            found = await client.get(str(request.url).partition(_START)[0], headers=headers)
        with suppress(ValueError, KeyError, TypeError):  # The server says what is wrong with it.
            asked, deployment = await request.json(), found.json()
            if asked["parameters"] and TAG in deployment["tags"]:
                given = with_public_labels(dict(asked["parameters"]))
                parameters = dict.fromkeys(deployment["parameters"]) | given
                return json.dumps(asked | {"parameters": parameters}).encode()
        return await request.body()
