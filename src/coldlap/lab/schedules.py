"""A lab's deployments: the plan of each, and how often it runs."""

from datetime import datetime
from itertools import islice, pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from coldlap.core.deployment import Deployment
from coldlap.core.errors import InputError
from coldlap.core.job import Plan
from coldlap.core.words import seconds_in
from coldlap.lab.lab import Lab
from coldlap.lab.plan import plan
from coldlap.lab.request import BENCHMARK, BENCHMARK_KEYS, request_of
from coldlap.store.home import Home


class Rhythm(NamedTuple):
    shortest_s: float
    longest_s: float
    """The gaps between runs, which differ for a schedule such as weekdays only."""


def rhythm_of(lab: Lab, deployment: Deployment) -> Rhythm | None:
    if not (schedule := deployment.schedule):
        return None
    entry = lab.entries["deployments", deployment.name]
    try:
        zone = ZoneInfo(schedule.timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise entry.error(("schedule", "timezone"), "give a zone such as Europe/Berlin.") from None
    if schedule.every:
        return Rhythm(seconds_in(schedule.every), seconds_in(schedule.every))
    try:
        times = islice(CronSim(schedule.cron or "", datetime.now(zone)), 400)
        gaps = [later.timestamp() - earlier.timestamp() for earlier, later in pairwise(times)]
        return Rhythm(min(gaps), max(gaps))
    except (CronSimError, ValueError) as error:
        raise entry.error(("schedule", "cron"), f'{error}. Write it like "0 3 * * *".') from None


def plan_of(lab: Lab, home: Home, deployment: Deployment) -> Plan | None:
    """What a run with no parameters measures. None for another flow, or with no default models."""
    if deployment.flow != BENCHMARK or "models" not in deployment.parameters:
        return None
    entry = lab.entries["deployments", deployment.name]
    # A lab's own copy of the flow may take more parameters than these.
    ours = {key: value for key, value in deployment.parameters.items() if key in BENCHMARK_KEYS}
    try:
        return plan(lab, home, request_of(**ours), resolve=False)
    except InputError as error:
        raise entry.error(("parameters",), str(error)) from None
