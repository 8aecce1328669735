"""The main job. Commands and deployments all run this flow."""

from prefect import flow

from coldlap.core.result import Run
from coldlap.lab.request import request_of
from coldlap.orchestrate import parameters as p
from coldlap.orchestrate import tasks


@flow(persist_result=False)
def benchmark(
    models: p.Models,
    configs: p.Configs = None,
    pools: p.Pools = None,
    runtime: p.Runtime = None,
    weights: p.WeightsChoice = None,
    params: p.Sweep = None,
    laps: p.Laps = None,
    repo: p.Label = None,
    branch: p.Label = None,
    commit: p.Label = None,
    tokenizer: p.Tokenizer = None,
    resume: p.Resume = None,
    method: p.Method = None,
    inputs: p.Inputs = None,
    shapes: p.Shapes = None,
    require: p.Require = None,
    ref: p.Ref = None,
) -> Run:
    """Export models, reserve a cool device, measure, store, publish and judge."""
    request = request_of(**locals())
    with tasks.running(request, resume) as (plan, here):
        tasks.measure_all(here)
    run = tasks.publish(plan)
    tasks.judge(run, here)
    return tasks.conclude(run)
