"""The judge step, which follows each scheduled run."""

from coldlap.core.change import Change
from coldlap.core.result import Result, Run
from coldlap.lab.lab import Lab
from coldlap.steps.alerts import Notify, alert, queue_alert
from coldlap.steps.confirm import confirm_changes
from coldlap.store.home import Home
from coldlap.store.results import iter_results

_LOOK_BACK = 100


def judge_run(lab: Lab, home: Home, run: Run, notify: Notify) -> list[Change]:
    """The changes that were alerted."""
    if trusted := [result for result in run.results if result.trusted]:
        pools, series = {r.pool for r in trusted}, {r.series for r in trusted}
        confirm_changes(lab, home, pools=sorted(pools), series=series, scheduled=True)
        for result in trusted:
            _alert_if_newly_broken(home, result)
    return alert(home, notify)


def _alert_if_newly_broken(home: Home, result: Result) -> None:
    """Once, until a result has clearly met the requirement again, so one on its limit is quiet."""
    if not (broken := {each.requirement: each for each in result.requirements if not each.holds}):
        return
    earlier = iter_results(home.db, series_id=result.series, limit=_LOOK_BACK, laps=False)
    is_known: dict[str, bool] = {}
    for each in (c for r in earlier if r.trusted and r.id != result.id for c in r.requirements):
        if not each.holds or each.outcome == "met":
            is_known[each.requirement] = not each.holds
    if news := [each for text, each in broken.items() if not is_known.get(text)]:
        what = ", ".join(each.requirement for each in news)
        subject = f"Requirement broken: {result.title}, {what}{' (simulated)' * result.simulated}"
        queue_alert(home, result.id, subject, "\n".join(each.in_words for each in news))
