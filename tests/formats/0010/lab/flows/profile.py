"""Where does the time of an inference go? `coldlap profile` runs this flow too."""

from prefect import flow

from coldlap.core.profile import Profile
from coldlap.orchestrate import comparing as c
from coldlap.orchestrate import parameters as p
from coldlap.orchestrate import profiling, verdicts


@flow(persist_result=False)
def profile(
    a: profiling.First,
    b: profiling.Second = None,
    pool: p.PoolName = "host",
    params: c.Shared = None,
    params_a: c.Own = None,
    params_b: c.Own = None,
    weights: p.WeightsChoice = None,
    laps: profiling.Laps = None,
    tokenizer: p.Tokenizer = None,
    method: p.Method = None,
    inputs: p.Inputs = None,
    shapes: p.Shapes = None,
) -> Profile:
    """Trace one side, or two on one device, and give the time of each operator."""
    return verdicts.profile(profiling.request_of(**locals()))
