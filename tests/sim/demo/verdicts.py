"""What the scheduled runs would have made of the history. Only the pairs are invented."""

import time
from datetime import timedelta

from sqlalchemy import update

from coldlap.core.comparison import Comparison, Pair, StoppingRule
from coldlap.judge.ratios import all_ratios
from coldlap.measure.work import Work
from coldlap.store.answers import save_answer
from coldlap.store.changes import amend_change, find_changes
from coldlap.store.results import get_result
from coldlap.store.schema import watches
from coldlap.store.series import Watch, list_series, replace_watches
from tests.sim.demo import commits, stage
from tests.sim.demo.patterns import rng


def judge(home, lab):
    for change in find_changes(home):
        # The invented pairs bear out every step, so noise must not be taken for one.
        if abs(change.ratio - 1) > 0.04:
            amend_change(home.db, _confirmed(home, lab, change), lambda new: new)
    # `coldlap up` keeps the clock of a series that was watched before.
    (stopped,) = (series for series in list_series(home.db) if series.model == "resnet50")
    replace_watches(home.db, [Watch(stopped.id, stopped.title, stage.NIGHTLY, 86_400)])
    with home.db.write() as connection:
        connection.execute(update(watches).values(since=time.time() - commits.DAYS * 86_400))


def _confirmed(home, lab, change):
    old, new = (get_result(home.db, each) for each in (change.span.old, change.span.new))
    metric, judged_at = change.metric, change.at + timedelta(minutes=20)
    before = old.metrics[metric].median
    ratios = [change.ratio * rng.gauss(1, 0.005) for _ in range(10)]
    pairs = [Pair(a={metric: before}, b={metric: before * r}, ratios={metric: r}) for r in ratios]
    work, pool = Work(lab, home, change.id), lab.pool(change.pool)
    comparison = Comparison(
        id=change.id,
        purpose="confirm",
        a=work.stored_side(old, pool),
        b=work.stored_side(new, pool),
        pool=change.pool,
        device=new.unit,
        margin=StoppingRule().margin,
        comparisons=all_ratios(pairs, StoppingRule(), 600),
        deciding=(metric,),
        pairs=pairs,
        spent_s=600,
        ended_at=judged_at,
    )
    save_answer(home.db, comparison, (), "confirm")
    seen = {"acknowledged_at": judged_at + timedelta(hours=9), "acknowledged_by": "the demo"}
    return change.but(
        status="confirmed",
        confirmation=comparison.headline,
        comparison=comparison.id,
        judged_at=judged_at,
        alerted_at=judged_at,
        **({} if change.worse else seen),
    )
