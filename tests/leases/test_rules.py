"""The lease rules of the store, under any order of what holders and waiters do."""

import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coldlap.core.errors import LeaseLostError, WaitExpiredError
from coldlap.core.lease import Claim
from coldlap.leases.hold import wait_for
from coldlap.leases.queue import Candidate
from coldlap.store import jobs, leases
from coldlap.store.leases import waiting
from tests.support.results import a_lap

STEPS = st.tuples(st.just("claim"), st.sets(st.sampled_from("abc"), min_size=1)) | st.tuples(
    st.sampled_from(["release", "expire", "renew", "write"]), st.integers(0, 20)
)


@settings(max_examples=30)
@given(st.lists(STEPS, max_size=20))
def test_a_device_has_one_holder_whose_token_alone_may_write(any_home, steps):
    db, prefix, granted, live = any_home.db, uuid.uuid4().hex, [], {}
    for action, which in steps:
        if action == "claim":
            wanted = {prefix + name for name in which}
            lease = _claim(db, wanted)
            assert lease.device in wanted - live.keys() if lease else wanted <= live.keys()
            if lease:
                assert all(lease.token > earlier.token for earlier in granted)
                granted.append(lease)
                live[lease.device] = lease.token
        elif granted:
            lease = granted[which % len(granted)]
            if _act(db, action, lease, is_live=live.get(lease.device) == lease.token):
                del live[lease.device]
        held = leases.active(db).items()
        assert {device: each.token for device, each in held if prefix in device} == live
    assert waiting(db) == []


def _claim(db, devices):
    offered = [Candidate(device, ready=True) for device in sorted(devices)]
    try:
        return wait_for(db, Claim(holder="a test"), lambda: offered, 0, duration_s=600)
    except WaitExpiredError:
        return None


def _act(db, action, lease, is_live):
    """Whether that ended a live lease."""
    act = {
        "release": lambda: leases.release(db, lease),
        "expire": lambda: leases.renew(db, lease, -1),
        "renew": lambda: leases.renew(db, lease, 600),
        "write": lambda: jobs.add_lap(db, "job", a_lap(), lease),
    }[action]
    if is_live or action == "release":
        act()
    else:
        with pytest.raises(LeaseLostError):
            act()
    return is_live and action in ("release", "expire")
