import json
import socket
from unittest.mock import Mock

import httpx
import pytest

from coldlap.core.errors import DeviceError, InputError
from coldlap.orchestrate.rest import Rest, server


def test_a_server_that_hangs_is_given_up_on_after_one_timeout(home, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        monkeypatch.setenv("PREFECT_API_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}/api")
        with pytest.raises(DeviceError, match="does not answer"), server(home, 0.2) as rest:
            rest.deployments()
        deaf.setblocking(False)
        deaf.accept()[0].close()
        with pytest.raises(BlockingIOError):
            deaf.accept()


def test_a_server_is_waited_for_only_if_it_is_busy_or_has_answered_before():
    away = httpx.ConnectError("refused")
    pages = [httpx.Response(200, json=page) for page in ([1, 2], [3], [])]
    answers = Mock(side_effect=[away, httpx.Response(503), pages[0], away, *pages[1:]])
    with httpx.Client(base_url="http://127.0.0.1", transport=httpx.MockTransport(answers)) as http:
        rest = Rest("http://127.0.0.1/api", http, 60)
        with pytest.raises(DeviceError, match="does not answer"):
            rest.find_all("logs")
        assert rest.find_all("logs") == [1, 2, 3]
    assert json.loads(answers.call_args.args[0].content) == {"offset": 3}


def test_a_proxy_that_no_client_can_use_is_named(home, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", "http://127.0.0.1:9/api")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "example.test")
    monkeypatch.setenv("all_proxy", "socks4://127.0.0.1:9")
    with pytest.raises(InputError, match="ALL_PROXY names a socks4 proxy"), server(home):
        pass
