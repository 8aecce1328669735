"""The process of coldlap's Prefect server: Prefect's own app, closed to other origins."""

import socket
import sys

from coldlap.system import collect_garbage_less


def main(kind: str, descriptor: str) -> None:
    collect_garbage_less()
    import uvicorn
    from prefect.server.api.server import create_app

    from coldlap.orchestrate.emptied_fields import KeepEmptied
    from coldlap.system.network import SameOrigin

    app = SameOrigin(KeepEmptied(create_app(ephemeral=kind == "passing", final=True)))
    config = uvicorn.Config(
        app, log_level="warning", timeout_keep_alive=75, timeout_graceful_shutdown=3
    )
    uvicorn.Server(config).run(sockets=[socket.socket(fileno=int(descriptor))])


if __name__ == "__main__":
    main(*sys.argv[1:])
