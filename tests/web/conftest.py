import pytest
from fastapi.testclient import TestClient

from coldlap.lab.lab import Lab
from coldlap.web.app import create_app


@pytest.fixture
def client(home):
    with TestClient(create_app(home, Lab.open()), base_url="http://127.0.0.1") as opened:
        yield opened
