"""`profile A [B]`: where the time of an inference goes."""

import uuid
from collections.abc import Sequence
from statistics import median, median_low

from pydantic import Field

from coldlap.core.base import Params, describe
from coldlap.core.comparison import Side
from coldlap.core.errors import InputError
from coldlap.core.job import Job
from coldlap.core.lap import Lap
from coldlap.experiments.profile import answer as profiles
from coldlap.experiments.profile.answer import Breakdown, Profile, Traced
from coldlap.export.modules import modules_of
from coldlap.judge.intervals import estimate
from coldlap.lab.lab import Lab
from coldlap.runners.base import runner_named
from coldlap.steps.sides import SideOptions, plan_side, side_of
from coldlap.steps.tracing import take_rounds, traces_in
from coldlap.store.home import Home
from coldlap.store.profiles import save_profile
from coldlap.system.clock import now

LAPS = 6
MOST_LAPS = 200


class ProfileRequest(SideOptions):
    a: str
    b: str | None = None
    params_a: Params = {}
    params_b: Params = {}
    laps: int = Field(LAPS, ge=1, le=MOST_LAPS)


def profile(lab: Lab, home: Home, request: ProfileRequest, run: str | None = None) -> Profile:
    """It is stored under the id of its run, by which the run's page finds it."""
    jobs = plan_sides(lab, home, request)
    sides = [side_of(home, job, label) for label, job in jobs]
    pool, plain = jobs[0][1].pool, [side.workload for side in sides]
    workloads = [*(each.but(profile=True) for each in plain), *plain]
    holder = f"a profile of {' and '.join(side.label for side in sides)}"
    device, laps = take_rounds(home, pool, holder, workloads, request.laps)
    traced = [traces_in(side.workload, laps[at]) for at, side in enumerate(sides)]
    a, *b = (_breakdown(side, traced[at], laps[len(sides) + at]) for at, side in enumerate(sides))
    notes = dict.fromkeys(note for side in laps for lap in side for note in lap.notes)
    found = Profile(
        **dict(a),
        id=run or uuid.uuid4().hex[:16],
        pool=pool.name,
        device=device,
        ended_at=now(),
        laps=len(laps[0]),
        b=b[0] if b else None,
        changes=tuple(profiles.changes_between(*traced)) if b else (),
        notes=(*_warnings(sides), *notes),
    )
    home.db.patiently(lambda: save_profile(home.db, found))
    return found


def plan_sides(
    lab: Lab, home: Home, request: ProfileRequest, *, resolve: bool = True
) -> list[tuple[str, Job]]:
    """The label and the job of each side. All that is wrong with a request is found here."""
    if request.params_b and not request.b:
        raise InputError("--set-b needs a second side. Name one, or use --set.")
    found = []
    for name, own in ((request.a, request.params_a), (request.b, request.params_b)):
        if name is None:
            continue
        job = plan_side(lab, home, name, request.but(params=request.params | own), resolve=resolve)
        if job.runner and not runner_named(job.runner).abilities.profile:
            raise InputError(
                f"The {job.runner} runner of the runtime {job.runtime} gives no profile. Use one "
                "with coldlap's own runner, as in MODEL@installed on an Android phone or a board."
            )
        found.append((f"{name} {describe(own)}".strip(), job))
    return found


def _warnings(sides: Sequence[Side]) -> list[str]:
    return [f"{side.label}: {line}" for side in sides for line in side.workload.program.warnings]


def _breakdown(side: Side, traced: Sequence[Traced], plain: Sequence[Lap]) -> Breakdown:
    program, operators = side.workload.program, profiles.by_kind(traced)
    return Breakdown(
        label=side.label,
        program_sha256=program.sha256,
        method=side.workload.method,
        latency_ms=estimate([lap.figures["latency_ms"] for lap in plain]),
        total_ms=sum(each.ms for each in operators),
        operators=tuple(operators),
        instances=tuple(profiles.by_instance(traced, modules_of(program, list(traced[0].ms)))),
        delegate_calls=median_low(lap.delegate_calls for lap in traced),
        between_delegates_ms=median(lap.between_delegates_ms for lap in traced),
    )
