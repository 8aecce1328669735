"""`--quick` leaves out the tests that need an export, a server, a browser or a process of coldlap.

They are known by their fixtures and by what they call. Mark any other with `pytest.mark.slow`.
"""

from types import FunctionType

import pytest

_SLOW_FIXTURES = {
    *("_exporting_home", "native_build", "page"),
    *("_prefect_server", "postgres", "_s3", "_adb_server", "_sshd"),
}
_SLOW_CALLS = {"coldlap", "start", "subprocess", "export", "Child", "Remote", "Bench", "Sshd"}
_SLOW_PATHS = ("tests/pools/device_farm", "tests/pools/iphone", "tests/sim")
# A long file that starts last would leave the other processes with nothing to do. The pools' tests
# mostly wait, so they run beside the two files that keep the cores busiest.
_FIRST = (
    *("test_soak.py", "test_up.py", "tests/pools/", "test_workers.py", "test_manual.py"),
    *("test_demo.py", "test_browser.py", "test_plugin.py"),
)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave the slow tests out")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: `make quick` leaves it out")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if _is_slow(item)])
        items[:] = [item for item in items if not _is_slow(item)]
    items.sort(key=lambda item: [part not in item.nodeid for part in _FIRST])


def _is_slow(item):
    on_postgresql = hasattr(item, "callspec") and "postgresql" in item.callspec.id
    return bool(
        on_postgresql
        or item.get_closest_marker("slow")
        or item.nodeid.startswith(_SLOW_PATHS)
        or _SLOW_FIXTURES & set(item.fixturenames)
        or _SLOW_CALLS & _names_used(item.function, set())
    )


def _names_used(function, seen):
    """The global names in it, and in the helpers of tests/ that it calls."""
    for name in function.__code__.co_names:
        if name == "export":  # As a name of its own, or as `api.export`.
            seen.add(name)
        elif name in function.__globals__ and name not in seen:
            seen.add(name)
            found = function.__globals__[name]
            if isinstance(found, FunctionType) and found.__module__.startswith("tests."):
                _names_used(found, seen)
    return seen
