"""A process that has imported the runtime and run nothing, and forks one for each lap."""

import os
import signal
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle

from coldlap.runners import schemas
from coldlap.runners.child import lap
from coldlap.system.serving import Served


class Zygote(Served):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        schemas.generated(schemas.PROGRAM)

    def fork(self, order: str, log: str, cores: list[int]) -> int:
        """The caller sends a socket straight after this call. It closes when the lap ends."""
        alive = recv_handle(self.connection)
        if pid := os.fork():
            os.close(alive)
            return pid
        status = 1
        try:
            self.connection.close()
            output = os.open(log, os.O_RDWR)
            os.dup2(output, 1)
            os.dup2(output, 2)
            if cores:
                # Before the threads exist, so that they inherit it.
                os.sched_setaffinity(0, cores)
            status = lap.main(order)
        finally:
            os._exit(status)

    def end(self, pid: int) -> int:
        """The lap's exit status. One that still runs is killed."""
        os.kill(pid, signal.SIGKILL)
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
