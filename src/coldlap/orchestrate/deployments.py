"""Checks a lab's deployments, and makes a Prefect server's deployments equal to them."""

import logging
import socket
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from coldlap.core.addresses import without_secrets
from coldlap.core.base import Record
from coldlap.core.deployment import Deployment, Schedule
from coldlap.core.errors import ColdlapError, InputError
from coldlap.core.job import Plan
from coldlap.core.request import with_public_labels
from coldlap.core.result import Run
from coldlap.core.words import seconds_in
from coldlap.experiments.base import Planner, experiment_named
from coldlap.lab.entries import from_parameters
from coldlap.lab.lab import Lab
from coldlap.lab.preview import readiness_of
from coldlap.lab.schedules import Rhythm, plan_of, rhythm_of, schedule_costs, series_of
from coldlap.orchestrate.environment import (
    DIRECT,
    MAIN_QUEUE,
    PART,
    PAUSED,
    PAUSED_BECAUSE,
    PAYS,
    TAG,
    WORK_POOL,
    entry_point,
    queue_of,
)
from coldlap.orchestrate.flows import is_labs_own, load_flow, warn_of_unused_flows
from coldlap.orchestrate.parameters import Schema, choices_in, fault_in, form_of, with_full_names
from coldlap.orchestrate.rest import QUEUES, Rest
from coldlap.plugins import EXPERIMENTS
from coldlap.store.home import Home
from coldlap.store.series import Watch, replace_watches

log = logging.getLogger(__name__)

# Fixed, so that registering again does not move a schedule.
_ANCHOR = "2026-01-01T00:00:00Z"
# Each worker says where its own Python is.
_COMMAND = """/bin/sh -c 'exec "$COLDLAP_PYTHON" -P -m coldlap.orchestrate.flow_main'"""


class Checked(NamedTuple):
    spec: Deployment
    flow_name: str
    entry_point: str
    schema: Schema
    parameters: dict[str, Any]
    rhythm: Rhythm | None = None
    plan: Plan | None = None
    unagreed: Sequence[str] = ()
    """Why its schedule must stay paused: it would spend what its file does not agree to."""


class Registered(Record):
    name: str
    schedule: str | None
    paused: bool
    lacks: tuple[str, ...]
    """What is not set up, and why jobs are skipped. The name is a key of `up --json`."""


def check_deployments(lab: Lab, home: Home) -> list[Checked]:
    """Reads every file of the lab, and raises `InputError` at the first that is wrong."""
    lab.require_whole()  # A deployment that was left out would be deleted from the server.
    warn_of_unused_flows(lab)
    choices = choices_in(lab)
    for problem in lab.problems:
        log.warning("A broken config is left out. %s", problem)
    about = "coldlap's own: this flow with no defaults, as the dashboard starts it."
    ours = [
        Deployment(name=PART, description="coldlap's own: the jobs of one pool, for its worker."),
        *(Deployment(name=DIRECT + name, flow=name, description=about) for name in EXPERIMENTS),
    ]
    for name in lab.deployments.keys() & {spec.name for spec in ours}:
        entry = lab.entries["deployments", name]
        raise entry.error((), f"coldlap uses the name {name}. Rename it.")
    found = [_check(lab, home, spec, choices) for spec in lab.deployments.values()]
    # These also take what the lab does not name, such as a file or a release. The plan checks it.
    for spec in ours:
        schema = form_of(load_flow(lab, spec.flow, own=False), None)
        found.append(Checked(spec, spec.flow, entry_point(spec.flow, own=False), schema, {}))
    return found


def register(
    rest: Rest, lab: Lab, home: Home, checked: Sequence[Checked], served: Collection[str]
) -> list[Registered]:
    """A new deployment that lacks something is paused. `served` are the pools of this machine."""
    ensure_work_pool(rest, served)
    elsewhere = [pool for pool in lab.pools if pool not in served and rest.queue(pool).has_worker]
    earlier = rest.deployments()
    active = {found["name"]: found["parameters"] for found in earlier if not found["paused"]}
    done, kept, going, watches = [], set(), [], []
    for each in checked:
        spec = each.spec
        ready = readiness_of(lab, home, spec, each.plan, elsewhere) if each.plan else None
        missing = [*each.unagreed, *(ready.missing if ready else ())]
        # After a reboot, phones and workers come later than `up`. A schedule that was set up goes
        # on, and fails loudly if they stay away, where a pause would end it in silence.
        is_new = active.get(spec.name) != each.parameters
        paused = spec.paused or bool(each.unagreed) or (bool(missing) and is_new)
        kept.add(_deploy(rest, each, missing, paused=paused))
        if ready and not paused:
            missing += ready.skipped
            going.append(spec)
            watches += [
                Watch(series_of(job), job.title, spec.name, each.rhythm.longest_s)
                for job in ready.plan.jobs
                if each.rhythm and not job.skip
            ]
        when = spec.schedule and (spec.schedule.cron or f"every {spec.schedule.every}")
        done.append(Registered(name=spec.name, schedule=when, paused=paused, lacks=missing))
    for found in earlier:
        if found["id"] not in kept:
            rest.send("DELETE", f"deployments/{found['id']}", tolerate=404)
    replace_watches(home.db, watches)
    for cost in schedule_costs(lab, home, going):
        log.info("The %s: %s", cost.subject, cost.detail)
    return [each for each in done if each.name in lab.deployments]


def ensure_work_pool(rest: Rest, pools: Collection[str]) -> None:
    """With a queue for each pool, since a worker that names an absent queue gets no runs at all."""
    from prefect.workers.process import ProcessWorker

    template = ProcessWorker.get_default_base_job_template()
    template["variables"]["properties"]["command"]["default"] = _COMMAND
    work_pool = {"name": WORK_POOL, "type": "process", "base_job_template": template}
    rest.send("POST", "work_pools/", work_pool, tolerate=409)
    for queue in map(queue_of, pools):
        rest.send("POST", QUEUES, {"name": queue}, tolerate=409)
        rest.send("PATCH", f"{QUEUES}/{queue}", {"description": socket.gethostname()})


def _check(lab: Lab, home: Home, spec: Deployment, choices: dict[str, list[str]]) -> Checked:
    entry, own = lab.entries["deployments", spec.name], is_labs_own(lab, spec.flow)
    try:
        flow = load_flow(lab, spec.flow, own=own)
    except InputError as error:
        raise entry.error(("flow",), str(error)) from None
    schema = form_of(flow, choices)
    given = {key: value for key, value in spec.parameters.items() if value is not None}
    parameters = with_full_names(lab, schema, with_public_labels(given))
    if fault := fault_in(parameters, schema):
        raise entry.error(("parameters", fault[0]), without_secrets(fault[1]))
    if spec.schedule and (unset := set(schema.get("required", ())) - parameters.keys()):
        raise entry.error(("parameters",), f"a schedule needs a value for {min(unset)!r}. Add one.")
    rhythm, plan = rhythm_of(lab, spec), plan_of(lab, home, spec)
    found = Checked(
        spec, flow.name, entry_point(spec.flow, own=own), schema, parameters, rhythm, plan
    )
    # A benchmark's plan tells what it would spend, and `readiness_of` asks for agreement to that.
    if not spec.schedule or spec.flow == Run.experiment or "paused" in spec.model_fields_set:
        return found
    unagreed = [
        f"The schedule would spend device minutes on {pool}. To turn it on, write `paused: false` "
        "in its file."
        for pool in _pools_of(lab, home, found, own=own)
        if lab.pool(pool).abilities.paid
    ]
    return found._replace(unagreed=unagreed)


def _pools_of(lab: Lab, home: Home, each: Checked, *, own: bool) -> list[str]:
    """The pools that any of its parameters or their defaults name, and those of its plan."""
    fields = each.schema["properties"]
    values = [each.parameters.get(key, field.get("default")) for key, field in fields.items()]
    named = [name for value in values for name in (value if isinstance(value, list) else [value])]
    if not own:
        # What cannot be planned today may be tomorrow, so the names above count either way.
        with suppress(ColdlapError):
            experiment = experiment_named(each.spec.flow)
            request = from_parameters(experiment.request, each.parameters)
            named += [group.pool.name for group in experiment.plan(Planner(lab, home), request)]
    return [pool for pool in lab.pools if pool in named]


def _deploy(rest: Rest, each: Checked, missing: Sequence[str], *, paused: bool) -> str:
    """Creates or replaces the deployment, and returns its id."""
    spec = each.spec
    why = "Its file says `paused: true`. Change that" if spec.paused else "Fix this"
    why += ", then run `coldlap up` again.\n\n" + "".join(f"- {line}\n" for line in missing)
    rules = [_rule_of(spec.schedule)] if spec.schedule else []
    deployment = {
        "flow_id": rest.send("POST", "flows/", {"name": each.flow_name})["id"],
        "name": spec.name,
        "description": spec.description + (PAUSED_BECAUSE + why) * paused,
        "schedules": [{"schedule": r, "slug": "schedule", "active": not paused} for r in rules],
        "paused": paused,
        "parameters": each.parameters,
        "parameter_openapi_schema": each.schema,
        "enforce_parameter_schema": True,
        "entrypoint": each.entry_point,
        "work_pool_name": WORK_POOL,
        "work_queue_name": MAIN_QUEUE,
        "tags": [TAG, *[PAYS] * spec.pay_for_language_models, *[PAUSED] * paused],
    }
    return str(rest.send("POST", "deployments/", deployment)["id"])


def _rule_of(schedule: Schedule) -> dict[str, object]:
    if schedule.every:
        return {"interval": seconds_in(schedule.every), "anchor_date": _ANCHOR, "timezone": "UTC"}
    return {"cron": schedule.cron, "timezone": schedule.timezone}
