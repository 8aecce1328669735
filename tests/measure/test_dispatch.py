import threading
from unittest.mock import Mock

from coldlap import api
from coldlap.measure import benchmark as dispatch
from tests.support.phones import add_pool


def test_a_phones_job_starts_while_the_next_export_runs_and_the_hosts_jobs_after(
    lab, home, monkeypatch
):
    add_pool(lab)
    monkeypatch.setattr(dispatch, "_prepared", lambda home, job, program: None)
    monkeypatch.setattr(dispatch, "capacity_of", lambda pool, home: 1)
    plan = api.plan(api.request("tiny", pools=["host", "phones"], params={"layers": [1, 2]}))
    events, measured = [], threading.Event()

    def measure(job, program):
        events.append((job.pool.name, program))
        measured.set()

    def programs():
        first, second = plan.exports
        yield first.id, "first"
        assert measured.wait(120)
        events.append("exported")
        yield second.id, "second"

    monkeypatch.setattr(dispatch, "driver_for", lambda pool, home: Mock())
    dispatch.measure_as_ready(home, plan, programs(), measure)
    assert events[:2] == [("phones", "first"), "exported"]
    assert sorted(events[2:]) == [("host", "first"), ("host", "second"), ("phones", "second")]


def test_cached_programs_come_first_and_language_models_last(lab, home, monkeypatch):
    monkeypatch.setattr(dispatch, "is_cached", lambda home, order: order.model.name == "dlrm")
    orders = api.plan(["llama-qlora", "tiny", "dlrm"]).exports
    assert dispatch.quickest_first(home, orders) == orders[::-1]
