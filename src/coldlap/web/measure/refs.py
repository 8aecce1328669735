"""Asks a runtime's repository what a ref stands for, without waiting for a build to end."""

import threading
from concurrent.futures import Future

from coldlap.core.runtime import RuntimeSpec
from coldlap.runtimes.builds import commit_of
from coldlap.store.home import Home

_PATIENCE_S = 30


def commit_if_soon(spec: RuntimeSpec, home: Home) -> str | None:
    """None while the clone is being made or built in. The run then refuses a wrong ref itself."""
    answer: Future[str] = Future()

    def ask() -> None:
        try:
            answer.set_result(commit_of(spec, home))
        except Exception as error:
            answer.set_exception(error)

    # An executor's thread would keep the dashboard from stopping.
    threading.Thread(target=ask, daemon=True).start()
    try:
        return answer.result(_PATIENCE_S)
    except TimeoutError:
        return None
