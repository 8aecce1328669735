"""A child process that makes its slow imports once, and forks for each lap or export."""

import os
import signal
from multiprocessing.reduction import recv_handle
from typing import Any

from coldlap.system.serving import Served


class ForkServer(Served):
    def fork(self, **arguments: Any) -> int:
        """Starts `work` in a fork. The caller sends a socket, which closes when the fork ends."""
        handed = recv_handle(self.connection)
        if pid := os.fork():
            os.close(handed)
            return pid
        status = 1
        try:
            self.connection.close()
            os.set_inheritable(handed, False)
            status = self.work(handed, **arguments)
        finally:
            os._exit(status)

    def work(self, handed: int, *_: Any, **arguments: Any) -> int:
        """Runs in the fork, and returns its exit status."""
        raise NotImplementedError

    def end(self, pid: int) -> int:
        """Returns a fork's exit status. One that still runs is killed."""
        os.kill(pid, signal.SIGKILL)
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
