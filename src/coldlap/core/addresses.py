"""Finds the secrets that an address can hold: a login, conda's token and a query."""

import re
from urllib.parse import quote, unquote

_ADDRESS = re.compile(r"(?<![\w+-])([\w+-]+://)(\S*[^\s.,:;'\"`)>])")
_LOGIN_WITHOUT_SCHEME = re.compile(r"^[^\s:/@]+:\S+@(?=[\w.-]+[:/]\S*$)")
_HOST = r"(?:[\w.-]+\.[a-zA-Z]{2,}|\d+(?:\.\d+){3}|localhost|\[[\w:.]+\])"
"""A host that cannot be mistaken for a word of a path, such as a branch or a version."""
_QUERY = re.compile(r"(?:^|@)[\w.-]*(?::\d+)?(?:/[^?@]*)?(?=\?[\w.%-]+=)")
_CONDA_TOKEN = re.compile(r"/t/(?:[^/]+(?=/)|[\w-]{8,}$)")
_CUT_INSIDE_LOGIN = re.compile(r"[^/:\[]+:(?!\d*(?:[/?#]|$))")


def without_secrets(text: str) -> str:
    """Drops the secrets from each address in the text, so that it can be stored or shown."""
    if "://" not in text:
        return _LOGIN_WITHOUT_SCHEME.sub("", text)
    return _ADDRESS.sub(lambda found: found[1] + _public(found[1], found[2]), text)


def split_login(address: str) -> tuple[str, str]:
    """Returns the address's `user:password`, which may be empty, and the address without it."""
    scheme, found, rest = address.partition("://")
    login, place = _split(rest)
    return unquote(login), scheme + found + place


def with_quoted_login(address: str) -> str:
    """Escapes signs such as / and @ in the password.

    Other programs would take part of it for the host, and then show that part in their error.
    """
    scheme, _, rest = address.partition("://")
    login, place = _split(rest)
    may_be_a_host = re.match(r"[\w.-]+(:\d+)?/", login)
    return f"{scheme}://{quote(login, ':%')}@{place}" if login and not may_be_a_host else address


def _public(scheme: str, rest: str) -> str:
    login, place = _split(rest)
    if not login and _CUT_INSIDE_LOGIN.match(place):
        return "…"
    place = re.sub(r"\?.*|#.*=.*", "", place)
    if scheme.lower().startswith("http"):
        place = _CONDA_TOKEN.sub("", place)
    # ssh logs in with a key, so its user is not a secret, and the address is of no use without it.
    user = f"{login.partition(':')[0]}@" if login and "ssh" in scheme else ""
    return user + (without_secrets(place) if "://" in place else place)


def _split(rest: str) -> tuple[str, str]:
    """Splits what follows the scheme at the @ that ends its login.

    A password, a path and a query can each hold an @. In doubt, more is taken for the login.
    """
    if re.match(rf"/|{_HOST}/", rest):
        return "", rest
    head = rest[: query.end()] if (query := _QUERY.search(rest)) else rest
    before_hosts = re.finditer(rf"(?:^|@)(?={_HOST}(?:/|:\d+(?:/|$)))", head)
    start = max((each.end() for each in before_hosts), default=head.rfind("@") + 1)
    return rest[:start].removesuffix("@"), rest[start:]
