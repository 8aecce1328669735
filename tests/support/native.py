"""coldlap's own runner, really compiled. What it needs is fetched once, into the user's cache."""

import os
from functools import cache

import pytest

from coldlap.core.errors import DeviceError
from coldlap.runtimes.builds import resolve_build
from coldlap.runtimes.python import installed_release
from coldlap.store.home import Home


@pytest.fixture(scope="session")
def native_build(tmp_path_factory):
    """`native_build("aarch64")` is the installed release's build for that architecture.

    After that call, any home gets the same build without fetching or compiling.
    """
    home = Home(tmp_path_factory.mktemp("native"))

    @cache
    def build(architecture):
        try:
            return resolve_build(installed_release(), home, architecture=architecture)
        except DeviceError as error:
            give_up = pytest.fail if os.environ.get("CI") else pytest.skip
            return give_up(f"This test needs ExecuTorch's wheel and a toolchain. {error}")

    return build
