import pytest

from coldlap.core.errors import InputError
from coldlap.system.network import CREDENTIALS, refusal, require_safe_address

HERE = {"host": "127.0.0.1:4200"}


@pytest.mark.parametrize(
    ("method", "headers", "allowed"),
    [
        ("POST", {}, True),
        ("POST", {"origin": "http://127.0.0.1:4200", "sec-fetch-site": "same-origin"}, True),
        ("GET", {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}, True),
        ("GET", {"sec-fetch-site": "cross-site", "sec-fetch-dest": "iframe"}, False),
        ("POST", {"sec-fetch-site": "same-site", "sec-fetch-dest": "document"}, False),
        ("POST", {"origin": "http://127.0.0.1:8000"}, False),
        ("POST", {"origin": "null"}, False),
        ("POST", {"host": "rebound.test:4200", "origin": "http://rebound.test:4200"}, False),
        ("GET", {"host": "["}, False),
    ],
)
def test_only_the_servers_own_pages_and_programs_may_call_it(method, headers, allowed):
    assert (refusal(method, HERE | headers, has_credentials=False) is None) == allowed


@pytest.mark.parametrize("secret", ["", "nopassword", "me:"])
def test_an_open_address_needs_a_user_and_a_password(monkeypatch, secret):
    monkeypatch.setenv(CREDENTIALS, secret)
    require_safe_address("::1")
    with pytest.raises(InputError, match=CREDENTIALS):
        require_safe_address("0.0.0.0")
    monkeypatch.setenv(CREDENTIALS, "me:secret")
    require_safe_address("0.0.0.0")
