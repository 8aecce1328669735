"""Forks contenders for two devices. Each logs when it holds one; every fourth is killed."""

import os
import signal
import sys
import time

from coldlap.core.lease import Claim
from coldlap.leases.hold import hold
from coldlap.leases.queue import Candidate
from coldlap.store.home import Home


def note(*words):
    with open(sys.argv[1], "a") as log:  # noqa: PTH123
        print(*words, file=log)


def contend(number):
    def find_candidates():
        if number % 8 == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return [Candidate(device, ready=True) for device in "ab"]

    with hold(
        Home.open(), Claim(holder=str(number), scheduled=number % 3 == 0), find_candidates, 300
    ) as lease:
        note(lease.device, "enter", number)
        time.sleep(0.05)
        note(lease.device, "leave", number)
        if number % 8 == 4:
            os.kill(os.getpid(), signal.SIGKILL)
    note("-", "served", number)


if __name__ == "__main__":
    for number in range(32):
        if not os.fork():
            contend(number)
            os._exit(0)
    for _ in range(32):
        os.wait()
