"""Four weeks of invented results, with what a real lab meets in that time."""

from datetime import timedelta

from coldlap.core.base import digest
from coldlap.core.request import Request
from coldlap.core.result import Result
from coldlap.judge.figures import summed_up
from coldlap.lab.plan import plan
from coldlap.store.results import save_results
from coldlap.system.clock import now
from tests.sim.demo import commits, stage
from tests.sim.demo.patterns import patterns_of, rng

_OUTAGE_H = range(11 * 24, 12 * 24 + 12)
_MV2_BROKE_H, _RESNET_STOPPED_H = 8, 4 * 24
_ABORTED = "executor_runner aborted: Missing operator: [3] aten::simulated.out"
_LOST = "adb lost the phone during a lap. Check its cable."


def invent(home, lab):
    builds, hours, today = commits.builds_by_age(home, lab), 24 * commits.DAYS, now()
    always = [ago for ago in range(1, hours, 3) if ago not in _OUTAGE_H]
    mv3 = {"models": ["mv3"], "configs": ["xnnpack_q8", "xnnpack_fp32"], "pools": [stage.ROOTED]}
    wanted = [
        (mv3 | {"pools": list(stage.POOLS)}, always),
        ({"models": [stage.SPINQUANT, stage.QLORA], "pools": list(stage.POOLS)}, always),
        ({"models": ["mv2"], "pools": [stage.ROOTED]}, always),
        ({"models": ["resnet50"], "pools": [stage.ROOTED]}, range(_RESNET_STOPPED_H, hours, 24)),
        (mv3 | {"params": {"threads": [1, 2, 3]}}, [29, 53, 77]),
        (mv3 | {"runtime": stage.CANDIDATE}, [5, 6, 7]),
    ]
    jobs = [(job, ages) for asked, ages in wanted for job in plan(lab, home, Request(**asked)).jobs]
    patterns = patterns_of(home, [job for job, _ in jobs])
    results = [
        _result(patterns[job.id], ago, builds, today - timedelta(hours=ago, minutes=-2 * place))
        for place, (job, ages) in enumerate(jobs)
        for ago in ages
    ]
    save_results(home.db, results)
    return results


def _result(pattern, hours_ago, builds, ended_at):
    job, days_ago = pattern.job, hours_ago // 24
    units = stage.POOLS[job.pool.name]
    is_regular = job.runtime == stage.RUNTIME and job.params["threads"] == job.pool.threads
    unit = rng.choice(units) if is_regular else units[0]
    outline = Result.of(job, "measured", ended_at).but(
        id=digest(job.title, job.runtime, hours_ago)[:16],
        run=f"simulated-{hours_ago}",
        program=pattern.program,
        build=builds[days_ago] if job.runtime == stage.RUNTIME else job.build,
        device=unit,
        unit=pattern.device.but(id=unit),
        held_s=rng.uniform(300, 600),
    )
    if outline.model == "mv2" and hours_ago < _MV2_BROKE_H:
        return outline.but(status="failed", reasons=(_ABORTED,), fault="program")
    if days_ago > commits.SLOWER_DAYS_AGO + 1 and rng.random() < 0.008:
        return outline.but(status="failed", reasons=(_LOST,), fault="lab")
    language = job.export.model.is_language
    slowdown = stage.UNITS[unit] * commits.slowdown(days_ago, language=language)
    slowdown *= rng.gauss(1, 0.002 if job.pool.name == stage.ROOTED else 0.004)
    # The last two days are left clean, so that each series ends on a trusted result.
    hot_laps = rng.choices([0, 1, 4], [90, 7, 3 * (days_ago > 1) * is_regular])[0]
    laps = _laps(pattern, slowdown, ended_at, hot_laps)
    return summed_up(outline.but(laps=laps), laps, job.sampling)


def _laps(pattern, slowdown, ended_at, hot_laps):
    """One hot lap is made up for. More leave too few good ones."""
    count, laps = 7 if hot_laps else 6, []
    for number in range(count):
        at = ended_at - timedelta(seconds=40 * (count - 1 - number))
        if 2 <= number < 2 + hot_laps:
            lap = pattern.varied(slowdown * 1.15, at, 38.6)
            limit_c = pattern.job.pool.cooldown.hot_c
            mark = f"hot: skin ended at {lap.after.skin_c:.1f} °C, above {limit_c:g} °C"
            laps.append(lap.but(marks=(mark,)))
        else:
            laps.append(pattern.varied(slowdown, at, 29 + 0.5 * number + rng.uniform(0, 0.3)))
    return tuple(laps)
