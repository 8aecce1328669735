"""A process that has imported the runtime and run nothing, and forks one for each lap."""

import os
import signal
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle

from coldlap.runners.child.lap import LapRunner
from coldlap.system.serving import Served


class Zygote(Served):
    def fork(self) -> int:
        """The caller sends the lap's end of a channel straight after this call."""
        channel = Connection(recv_handle(self.connection))
        if pid := os.fork():
            channel.close()
            return pid
        try:
            self.connection.close()
            LapRunner(channel).serve()
        finally:
            os._exit(0)

    def end(self, pid: int) -> int:
        """The lap's exit status. One that still runs is killed."""
        os.kill(pid, signal.SIGKILL)
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
