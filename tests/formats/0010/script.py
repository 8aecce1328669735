"""A user's script, as the manual of this release would have it written."""

import json

from coldlap import api
from coldlap.core.errors import InputError

request = api.request(["tiny"], params={"threads": [1]}, laps=2, commit="abc")
run = api.run(request)
try:
    api.plan("mv33")
except InputError as error:
    refusal = str(error)
answer = {
    "planned": [job.title for job in api.plan(request).jobs],
    "cached": [job.cached for job in api.preview(request).jobs],
    "failed": run.failed,
    "measured": [(each.title, each.status, each.series) for each in api.resume(run.run).results],
    "latency": run.results[0].metrics["latency_ms"].median > 0,
    "published": all(each.error is None for each in run.published),
    "old": [each.id for each in api.results(models="mv3")],
    "changes": api.changes(),
    "models": {"mv3", "tiny"} <= {each.name for each in api.models()},
    "refusal": refusal.partition("?")[0],
}
print(json.dumps(answer))
