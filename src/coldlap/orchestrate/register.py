"""Makes a Prefect server's deployments equal to the lab's."""

import logging
import socket
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.actions import (
    DeploymentScheduleCreate,
    DeploymentUpdate,
    WorkPoolCreate,
)
from prefect.client.schemas.filters import DeploymentFilter
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
from prefect.exceptions import ObjectAlreadyExists
from prefect.workers.process import ProcessWorker

from coldlap.core.base import Record
from coldlap.core.words import seconds_in
from coldlap.lab.lab import Lab
from coldlap.lab.preview import Readiness, readiness_of
from coldlap.lab.schedules import schedule_costs, series_of
from coldlap.orchestrate import flows
from coldlap.orchestrate.deployments import Checked
from coldlap.orchestrate.environment import (
    MAIN_QUEUE,
    PAUSED_BECAUSE,
    PAYS,
    TAG,
    WORK_POOL,
    queue_of,
)
from coldlap.orchestrate.parts import has_worker
from coldlap.store.home import Home
from coldlap.store.series import Watch, replace_watches

log = logging.getLogger(__name__)

_PAUSED = "paused"
# Fixed, so that registering again does not move a schedule.
_ANCHOR = datetime(2026, 1, 1, tzinfo=UTC)
# Each worker says where its own Python is.
_COMMAND = """/bin/sh -c 'exec "$COLDLAP_PYTHON" -P -m coldlap.orchestrate.flow_main'"""


class Registered(Record):
    name: str
    schedule: str | None
    paused: bool
    lacks: tuple[str, ...]
    """What is not set up, and why jobs are skipped. The name is a key of `up --json`."""


def register(
    lab: Lab, home: Home, checked: Sequence[Checked], served: Collection[str]
) -> list[Registered]:
    """A new deployment that lacks something is paused. `served` are the pools of this machine."""
    ensure_work_pool(served)
    with get_client(sync_client=True) as client:
        elsewhere = [pool for pool in lab.pools if pool not in served and has_worker(client, pool)]
        earlier = _our_deployments(client)
        active = {found.name: found.parameters for found in earlier if not found.paused}
        done, watches = [], []
        for each in checked:
            ready = readiness_of(lab, home, each.spec, each.plan, elsewhere) if each.plan else None
            done.append(_register(client, each, ready, active.get(each.spec.name)))
            if ready and each.rhythm and not done[-1].paused:
                watches += [
                    Watch(series_of(job), job.title, each.spec.name, each.rhythm.longest_s)
                    for job in ready.plan.jobs
                    if not job.skip
                ]
        wanted = {
            (client.create_flow_from_name(each.flow_name), each.spec.name) for each in checked
        }
        for found in earlier:
            if (found.flow_id, found.name) not in wanted:
                client.delete_deployment(found.id)
    replace_watches(home.db, watches)
    going = (each.spec for each, outcome in zip(checked, done, strict=True) if not outcome.paused)
    for cost in schedule_costs(lab, home, going):
        log.info("The %s: %s", cost.subject, cost.detail)
    return [each for each in done if each.name in lab.deployments]


def show_pauses(client: SyncPrefectClient) -> None:
    """Prefect's list shows tags and schedules, but not that a deployment is paused.

    So the three are kept alike. Whichever switch differs from the tag is the one that was moved.
    """
    for found in _our_deployments(client):
        switches = {found.paused, *(not each.active for each in found.schedules)}
        if (paused := _PAUSED not in found.tags) in switches:
            for each in found.schedules:
                if each.active == paused:
                    client.update_deployment_schedule(found.id, each.id, active=not paused)
            if found.paused != paused:
                (client.pause_deployment if paused else client.resume_deployment)(found.id)
            tags = [tag for tag in found.tags if tag != _PAUSED] + [_PAUSED] * paused
            client.update_deployment(found.id, DeploymentUpdate(tags=tags))


def _our_deployments(client: SyncPrefectClient) -> list[DeploymentResponse]:
    """Others' deployments on a joined server are never touched."""
    ours = DeploymentFilter.model_validate({"tags": {"all_": [TAG]}})
    found: list[DeploymentResponse] = []
    while page := client.read_deployments(deployment_filter=ours, offset=len(found)):
        found += page
    return [each for each in found if each.work_pool_name == WORK_POOL]


def ensure_work_pool(pools: Collection[str]) -> None:
    """With a queue for each pool, since a worker that names an absent queue gets no runs at all.

    A queue's description is the name of the machine that last began to serve it.
    """
    template = ProcessWorker.get_default_base_job_template()
    template["variables"]["properties"]["command"]["default"] = _COMMAND
    work_pool = WorkPoolCreate(name=WORK_POOL, type="process", base_job_template=template)
    with get_client(sync_client=True) as client:
        with suppress(ObjectAlreadyExists):
            client.create_work_pool(work_pool)
        for pool in pools:
            with suppress(ObjectAlreadyExists):
                client.create_work_queue(queue_of(pool), work_pool_name=WORK_POOL)
            queue = client.read_work_queue_by_name(queue_of(pool), WORK_POOL)
            client.update_work_queue(queue.id, description=socket.gethostname())


def _register(
    client: SyncPrefectClient,
    each: Checked,
    ready: Readiness | None,
    active_with: dict[str, Any] | None,
) -> Registered:
    spec, schedule = each.spec, each.spec.schedule
    missing, skipped = (ready.missing, ready.skipped) if ready else ([], [])
    # After a reboot, phones and workers come later than `up`. A schedule that was set up goes on,
    # and fails loudly if they stay away, where a pause would end it in silence.
    not_set_up = bool(missing) and active_with != each.parameters
    paused = spec.paused or not_set_up
    rule: IntervalSchedule | CronSchedule | None = None
    if schedule and schedule.every:
        interval = timedelta(seconds=seconds_in(schedule.every))
        rule = IntervalSchedule(interval=interval, anchor_date=_ANCHOR, timezone="UTC")
    elif schedule and schedule.cron:
        rule = CronSchedule(cron=schedule.cron, timezone=schedule.timezone)
    why = "Its file says `paused: true`. Change that" if spec.paused else "Fix this"
    why += ", then run `coldlap up` again.\n\n" + "".join(f"- {each}\n" for each in missing)
    client.create_deployment(
        client.create_flow_from_name(each.flow_name),
        spec.name,
        description=spec.description + (PAUSED_BECAUSE + why) * paused,
        schedules=[DeploymentScheduleCreate(schedule=rule, slug="schedule", active=not paused)]
        if rule
        else [],
        paused=paused,
        parameters=each.parameters,
        parameter_openapi_schema=each.schema,
        enforce_parameter_schema=True,
        entrypoint=f"{flows.__name__}.{spec.flow}",
        work_pool_name=WORK_POOL,
        work_queue_name=MAIN_QUEUE,
        tags=[TAG, *[PAYS] * spec.pay_for_language_models, *[_PAUSED] * paused],
    )
    in_words = schedule and (f"every {schedule.every}" if schedule.every else schedule.cron)
    lacks = tuple(missing if paused else missing + skipped)
    return Registered(name=spec.name, schedule=in_words, paused=paused, lacks=lacks)
