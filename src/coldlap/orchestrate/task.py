"""A Prefect task that is a plain function call when no flow run is going."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext

P = ParamSpec("P")
R = TypeVar("R")


class _Task(Task[P, R]):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return (super().__call__ if FlowRunContext.get() else self.fn)(*args, **kwargs)


def task(run_name: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """The name may hold arguments, as in "measure {job.title}". Results are the store's to keep."""
    return lambda fn: _Task(fn, task_run_name=run_name, cache_policy=NO_CACHE, persist_result=False)
