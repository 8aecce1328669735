import socket

import pytest

from coldlap.core.errors import DeviceError, InputError
from coldlap.orchestrate.rest import server


def test_a_server_that_hangs_is_given_up_on_after_one_timeout(home, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        monkeypatch.setenv("PREFECT_API_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}/api")
        with pytest.raises(DeviceError, match="does not answer"), server(home, 0.2) as rest:
            rest.deployments()
        deaf.setblocking(False)
        deaf.accept()[0].close()
        with pytest.raises(BlockingIOError):
            deaf.accept()


def test_a_proxy_that_no_client_can_use_is_named(home, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", "http://127.0.0.1:9/api")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "example.test")
    monkeypatch.setenv("all_proxy", "socks4://127.0.0.1:9")
    with pytest.raises(InputError, match="ALL_PROXY names a socks4 proxy"), server(home):
        pass
