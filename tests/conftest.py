import os
import signal
from functools import partial
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from coldlap.orchestrate.server import listen, start_server, url_of
from coldlap.store.home import Home
from coldlap.system import collect_garbage_less
from coldlap.system.clock import stopping
from tests.support.labs import make_lab, stock
from tests.support.loopback import keep_to_loopback
from tests.support.servers import S3, Postgres

pytest_plugins = [
    "tests.sim.phone.plugin",
    "tests.support.browser",
    "tests.support.native",
    "tests.support.selection",
]

keep_to_loopback()
collect_garbage_less()
# Under nohup a simulated phone's shell would inherit its deafness to a hang-up.
signal.signal(signal.SIGHUP, signal.SIG_DFL)
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch, tmp_path_factory):
    """No test sees the user's state, or another test's."""
    monkeypatch.setenv("COLDLAP_HOME", str(tmp_path / "home"))
    os.environ.setdefault("PREFECT_HOME", str(tmp_path_factory.getbasetemp() / "prefect"))
    yield
    stopping.clear()


@pytest.fixture
def home():
    opened = Home.open()
    yield opened
    opened.close()


@pytest.fixture
def shared():
    """Real outputs with their right values, which lie beside the checkout and not in it."""
    folder = Path(os.environ.get("SHARED_DIR") or Path(__file__).parents[2] / "shared")
    if not (folder / "samples").is_dir():
        pytest.skip(f"{folder} is absent")
    return folder


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """The folder of a lab with `tiny` and small Llamas, which commands then use."""
    monkeypatch.setenv("COLDLAP_LAB", str(make_lab(tmp_path / "lab")))
    return tmp_path / "lab"


@pytest.fixture(scope="session")
def _exporting_home(tmp_path_factory, worker_id):
    """One for all test processes. TEST_PROGRAMS names a folder that keeps it between runs."""
    base = tmp_path_factory.getbasetemp()
    common = base if worker_id == "master" else base.parent
    return Home(Path(os.environ.get("TEST_PROGRAMS") or common / "programs"))


@pytest.fixture
def exported(lab, home, _exporting_home):
    """`exported("tiny")` puts that program in this test's cache. Each is exported once."""
    return partial(stock, _exporting_home, home, lab)


@pytest.fixture(scope="session")
def _prefect_server(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("server"))
    with listen("127.0.0.1", 0) as listener, start_server(home, listener):
        yield f"{url_of(listener)}/api"


@pytest.fixture
def prefect_server(_prefect_server, monkeypatch):
    """The API address of a running server, which commands then use."""
    monkeypatch.setenv("PREFECT_API_URL", _prefect_server)
    return _prefect_server


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.close()


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_database()


@pytest.fixture(params=["sqlite", "postgresql"])
def any_home(request, monkeypatch):
    """The test's home, once on each database."""
    if request.param == "postgresql":
        monkeypatch.setenv("COLDLAP_DATABASE_URL", request.getfixturevalue("postgres_url"))
    return request.getfixturevalue("home")


@pytest.fixture(scope="session")
def _s3(tmp_path_factory):
    server = S3(tmp_path_factory.mktemp("s3"))
    yield server
    server.stop()


@pytest.fixture
def s3(_s3, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", _s3.endpoint)
    return _s3
