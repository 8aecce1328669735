"""Which config should I ship? `coldlap choose` runs this flow too."""

from prefect import flow

from coldlap.core.choice import Choice
from coldlap.orchestrate import choosing as c
from coldlap.orchestrate import parameters as p


@flow(persist_result=False)
def choose(
    models: p.Models,
    configs: c.Configs = None,
    pools: p.Pools = None,
    params: p.Sweep = None,
    require: p.Require = None,
    metric: c.Metric = None,
    margin: c.Margin = None,
    budget_s: c.Budget = None,
    runtime: p.Runtime = None,
    weights: p.WeightsChoice = None,
    method: p.Method = None,
    inputs: p.Inputs = None,
    shapes: p.Shapes = None,
    tokenizer: p.Tokenizer = None,
) -> Choice:
    """Race a model's configs on one device, and name the best that meets the requirements."""
    return c.choose(*c.asked_in(**locals()))
