"""The main job. `coldlap run` and the deployments run it as the flow `benchmark`.

Its parameters are the fields of its request. The other experiments need no file here, since each is
one job after another on one machine.
"""

from coldlap.core.request import Request
from coldlap.core.result import Run
from coldlap.orchestrate import tasks


def benchmark(request: Request, resume: str | None) -> Run:
    """Export models, reserve a cool device, measure, store, publish and judge."""
    with tasks.running(request, resume) as (plan, here):
        tasks.measure_all(here)
    run = tasks.publish(plan)
    tasks.judge(run, here)
    return tasks.conclude(run)
