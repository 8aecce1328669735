import pytest

from tests.support.phones import a_workload


@pytest.fixture
def workload(tmp_path):
    return a_workload(tmp_path)
