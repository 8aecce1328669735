import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest

from coldlap.core.errors import LeaseLostError, WaitExpiredError
from coldlap.core.lease import Claim
from coldlap.leases import hold as wait
from coldlap.leases.hold import hold
from coldlap.leases.queue import Candidate
from coldlap.store import jobs, leases
from coldlap.store.leases import waiting
from tests.support.cli import eventually
from tests.support.results import a_lap


def ready():
    return [Candidate("phone", ready=True)]


def order_of_service(home, claims):
    served = []

    def queue_up(claim):
        with hold(home, claim, ready, 120):
            served.append(claim.holder)

    with ThreadPoolExecutor() as threads, hold(home, Claim(holder="first"), ready, 10):
        for count, claim in enumerate(claims, 1):
            threads.submit(queue_up, claim)
            eventually(lambda n=count: sum(bool(each.devices) for each in waiting(home.db)) == n)
    return served


CLAIMS = [Claim(holder=name, scheduled=name.startswith("s")) for name in ("s1", "d1", "s2", "d2")]


def test_on_demand_goes_before_scheduled_and_each_in_order(any_home):
    assert order_of_service(any_home, CLAIMS) == ["d1", "d2", "s1", "s2"]


def test_a_scheduled_claim_that_has_waited_out_the_head_start_is_passed_by_nobody(
    home, monkeypatch
):
    monkeypatch.setattr(wait, "HEAD_START_S", 0.001)
    assert order_of_service(home, CLAIMS) == ["s1", "d1", "s2", "d2"]


def test_an_expired_lease_passes_on_and_its_late_writes_are_refused(any_home):
    silent = wait.wait_for(any_home.db, Claim(holder="silent"), ready, 10, duration_s=0.3)
    with hold(any_home, Claim(holder="next"), ready, 60) as lease:
        assert lease.token > silent.token
        with pytest.raises(LeaseLostError):
            jobs.add_lap(any_home.db, "job", a_lap(1), silent)
        jobs.add_lap(any_home.db, "job", a_lap(2), lease)
    assert jobs.laps_of(any_home.db, "job") == (a_lap(2),)


def test_the_heartbeat_extends_a_lease(home):
    with hold(home, Claim(holder="slow"), ready, 10, ttl_s=9) as lease:
        assert eventually(lambda: leases.active(home.db)["phone"].expires_at > lease.expires_at)


def test_a_wait_ends_at_its_deadline_with_the_reason_and_leaves_the_queue(home):
    hot = [Candidate("phone", ready=False, reason="skin at 41 °C", ready_in_s=240)]
    with pytest.raises(WaitExpiredError, match="phone: skin at 41 °C"):
        wait.wait_for(home.db, Claim(holder="job"), lambda: hot, 0.2, 10)
    assert waiting(home.db) == []


def test_a_device_that_was_used_since_it_looked_ready_is_looked_at_again(home):
    looks = []

    def find_candidates():
        looks.append(True)
        if len(looks) == 1:
            with hold(home, Claim(holder="quick"), ready, 10):
                time.sleep(0.01)
        return ready()

    wait.wait_for(home.db, Claim(holder="job"), find_candidates, 10, 10)
    assert len(looks) == 2


def test_a_waiter_with_no_news_polls_without_writing(home, monkeypatch):
    polls, writes = Mock(wraps=leases.count_ahead), Mock(wraps=leases.refresh)
    monkeypatch.setattr(leases, "count_ahead", polls)
    monkeypatch.setattr(leases, "refresh", writes)
    with ThreadPoolExecutor() as threads, hold(home, Claim(holder="first"), ready, 10):
        second = threads.submit(wait.wait_for, home.db, Claim(holder="second"), ready, 120, 1)
        eventually(lambda: polls.call_count >= 4)
        assert writes.call_count == 1
    assert second.result().holder == "second"
