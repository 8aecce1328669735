import pytest

from coldlap.lab.lab import Lab
from tests.experiments.schedule import Schedule
from tests.support.phones import add_pool


@pytest.fixture
def phone(bench, lab):
    """One simulated phone, in the pool `phones`, whose laps are short."""
    add_pool(lab, iterations=5, warmup=2)
    return bench.add(speed=500)


@pytest.fixture
def schedule(lab, home):
    return Schedule(Lab(lab), home)
