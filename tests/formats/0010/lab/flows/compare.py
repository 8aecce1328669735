"""Is one program or runtime slower than another? `coldlap compare` runs this flow too."""

from prefect import flow

from coldlap.core.comparison import MARGIN, Comparison
from coldlap.orchestrate import comparing as c
from coldlap.orchestrate import parameters as p
from coldlap.orchestrate import verdicts


@flow(persist_result=False)
def compare(
    a: c.Side,
    b: c.Side,
    pool: p.PoolName = "host",
    params: c.Shared = None,
    params_a: c.Own = None,
    params_b: c.Own = None,
    weights: p.WeightsChoice = None,
    margin: c.Margin = MARGIN,
    budget_s: c.Budget = None,
    pairs: c.Pairs = None,
    metric: c.Metric = None,
    repo: p.Label = None,
    branch: p.Label = None,
    commit: p.Label = None,
    tokenizer: p.Tokenizer = None,
    method: p.Method = None,
    inputs: p.Inputs = None,
    shapes: p.Shapes = None,
) -> Comparison:
    """Measure two sides in randomised pairs on one device, until there is a verdict."""
    return verdicts.compare(c.question_of(**locals()))
