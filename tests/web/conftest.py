import re

import pytest
from fastapi.testclient import TestClient

from coldlap.lab.lab import Lab
from coldlap.web.app import create_app
from tests.support.cli import eventually, start


@pytest.fixture
def client(home):
    with TestClient(create_app(home, Lab.open()), base_url="http://127.0.0.1") as opened:
        yield opened


@pytest.fixture
def served(home, tmp_path):
    """The address of `coldlap dashboard` on the test's home."""
    log = tmp_path / "dashboard.log"
    process = start("dashboard", "--port", 0, log=log)
    yield eventually(lambda: re.search(r"http://\S+", log.read_text()), explain=log.read_text)[0]
    process.terminate()
    assert process.wait(60) == 0
    assert "Traceback" not in log.read_text()
