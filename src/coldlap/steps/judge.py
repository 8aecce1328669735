"""The judge step, which follows each scheduled run."""

from coldlap.core.change import Change
from coldlap.core.result import Run
from coldlap.lab.lab import Lab
from coldlap.steps.alerts import Notify, alert
from coldlap.steps.confirm import confirm_changes
from coldlap.store.home import Home


def judge_run(lab: Lab, home: Home, run: Run, notify: Notify) -> list[Change]:
    """The changes that were alerted."""
    if trusted := [result for result in run.results if result.trusted]:
        pools, series = {r.pool for r in trusted}, {r.series for r in trusted}
        confirm_changes(lab, home, pools=sorted(pools), series=series, scheduled=True)
    return alert(home, notify)
