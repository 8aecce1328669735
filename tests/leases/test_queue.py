from hypothesis import given
from hypothesis import strategies as st

from coldlap.leases.queue import Candidate, device_for, in_order

DEVICES = st.lists(st.sampled_from("abcde"), unique=True)


def test_a_waiter_takes_what_those_ahead_leave():
    assert device_for(["a", "b"], held=[], ahead=[["a", "b"]]) == "b"
    assert device_for(["a", "b"], held=["b"], ahead=[["a", "b"]]) is None


def test_a_waiter_for_other_devices_holds_nobody_up():
    assert device_for(["a"], held=["b"], ahead=[["b"], ["b"], ["c"]]) == "a"


def test_a_device_that_failed_the_job_is_used_only_as_the_last_resort():
    a, b = Candidate("a", ready=True), Candidate("b", ready=False)
    assert in_order([b, a], avoid=[]) == [a, b]
    assert in_order([a, b], avoid=["a"]) == [b]
    assert in_order([a], avoid=["a"]) == [a]


@given(st.lists(DEVICES, max_size=8), DEVICES)
def test_no_device_falls_to_two_and_none_stays_idle_while_it_is_wanted(queue, held):
    picks = [device_for(wanted, held, queue[:place]) for place, wanted in enumerate(queue)]
    taken = [*filter(None, picks), *held]
    assert len(taken) == len(set(taken))
    for place, (wanted, pick) in enumerate(zip(queue, picks, strict=True)):
        assert pick in wanted if pick else set(wanted) <= {*held, *picks[:place]}
