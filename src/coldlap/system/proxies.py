"""Keeps a proxy that is meant for the internet away from coldlap's own servers."""

import os
from urllib.request import getproxies_environment

from coldlap.core.errors import InputError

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
