"""A report on a run, a commit or a stretch of time, for a pull request or a job summary."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from coldlap.core.base import Record, digest
from coldlap.core.change import Change
from coldlap.core.comparison import Comparison
from coldlap.core.errors import InputError
from coldlap.core.requirement import Check, Requirement, requirements_in
from coldlap.core.result import Result
from coldlap.core.words import DAY_S, counted, span
from coldlap.judge.requirements import checks_of
from coldlap.output.blocks import Block, Heading, Note, Row, Sentence, Table
from coldlap.output.results import rows_of
from coldlap.store.answers import list_answers
from coldlap.store.changes import find_changes
from coldlap.store.database import Database
from coldlap.store.home import Home
from coldlap.store.results import commits_starting, get_result, iter_results
from coldlap.system.clock import now


class JobCheck(Check):
    job: str


class Report(Record):
    scope: str
    base: str | None
    """What the results are held against. None if nothing came before."""
    results: int
    confirmed: tuple[Change, ...]
    unconfirmed: tuple[Change, ...]
    comparisons: tuple[Comparison, ...]
    no_longer_run: tuple[str, ...]
    newly_added: tuple[str, ...]
    failures: tuple[Result, ...]
    untrusted: tuple[Result, ...]
    measured: tuple[Result, ...] = ()
    """The newest result of each series, where it was measured."""
    requirements: tuple[JobCheck, ...] = ()

    @property
    def outcomes(self) -> list[str]:
        """What a gate judges."""
        changes = list(map(outcome_of, (*self.confirmed, *self.unconfirmed)))
        checks = [each.gate_outcome for each in self.requirements]
        verdicts = [outcome for each in self.comparisons for outcome in each.outcomes]
        return [*changes, *checks, *verdicts, *["unmeasured"] * len(self.failures)]

    @property
    def slower(self) -> int:
        """Regressions that nobody has acknowledged, and comparisons that came out slower."""
        return self.outcomes.count("slower")


def outcome_of(change: Change) -> str:
    """What a gate makes of it."""
    if change.status == "suspected" and not change.acknowledged_at:
        return "unsure"
    return "slower" if change.is_open_regression else "same"


LOOK_BACK = timedelta(days=7)


class _Selection(NamedTuple):
    name: str
    results: list[Result]
    comparisons: list[Comparison]


def report(
    home: Home,
    head: str | None = None,
    base: str | None = None,
    since_s: float = DAY_S,
    require: Sequence[str] = (),
) -> Report:
    """`head` and `base` are each a run's id or a commit.

    Without `head` the report covers the last `since_s`. Without `base`, that is held against the
    week before it, and a run or commit against the one before it on each of its pools.
    """
    db, since = home.db, now() - timedelta(seconds=since_s)
    if head:
        new = _named(db, head)
        old = _named(db, base) if base else _previous(db, new.results)
    else:
        recent = list(iter_results(db, since=since, laps=False))
        new = _Selection(
            f"the last {span(since_s)}", recent, list_answers(db, Comparison, since=since)
        )
        old = _named(db, base) if base else _week_before(db, since)
    before, after = _latest(old.results), _latest(new.results)
    measured = {key: result for key, result in after.items() if result.status == "measured"}
    ids = {result.id for result in new.results}
    pools = sorted({result.pool for result in new.results}) if head else None
    changes = [
        change
        for change in find_changes(home, pools=pools, also=ids if head else ())
        if change.result in ids
        # A change may be found long after the result that brought it.
        or (not head and change.judged_at and change.judged_at >= since)
    ]
    return Report(
        scope=new.name,
        base=old.name if old.results else None,
        results=len(new.results),
        confirmed=tuple(change for change in changes if change.status == "confirmed"),
        unconfirmed=tuple(c for c in changes if c.status not in ("confirmed", "dismissed")),
        comparisons=tuple(each.but(pairs=()) for each in _last_words(new.comparisons)),
        no_longer_run=tuple(sorted(before[key].title for key in before.keys() - after.keys())),
        newly_added=tuple(sorted(after[key].title for key in measured.keys() - before.keys())),
        failures=tuple(result for result in new.results if result.status == "failed"),
        untrusted=tuple(r for r in measured.values() if not r.trusted),
        measured=tuple(measured.values()),
        requirements=tuple(_checks(db, list(after.values()), require)),
    )


def _checks(db: Database, results: Sequence[Result], texts: Sequence[str]) -> Iterator[JobCheck]:
    """With no result at all, every figure is missing."""
    wanted = requirements_in(texts, {name for result in results for name in result.metrics})
    if not results:
        yield from (JobCheck(job="nothing measured", requirement=str(each)) for each in wanted)
    for result in results:
        own = [Requirement.parse(each.requirement) for each in result.requirements]
        if requirements := dict.fromkeys([*wanted, *own]):
            for each in checks_of(get_result(db, result.id), requirements):
                yield JobCheck(job=result.title + " (simulated)" * result.simulated, **dict(each))


def _last_words(newest_first: list[Comparison]) -> Iterable[Comparison]:
    """The last of each question. An unsure one does not unsay a verdict on the very same files."""
    last: dict[str, Comparison] = {}
    for each in reversed(newest_first):
        sides = [(side.label, side.workload.params) for side in (each.a, each.b)]
        earlier = last.get(question := digest(sides, each.pool, each.deciding), each)
        stands = each.verdict == "unsure" != earlier.verdict and _files(earlier) == _files(each)
        last[question] = earlier.but(quality=each.quality) if stands else each
    return last.values()


def _files(comparison: Comparison) -> list[tuple[str, str]]:
    workloads = (comparison.a.workload, comparison.b.workload)
    return [(each.program.sha256, each.build.sha256) for each in workloads]


def _latest(results: Iterable[Result]) -> dict[str, Result]:
    """A job that was skipped was not run."""
    return {result.series: result for result in results if result.status != "skipped"}


def _named(db: Database, name: str) -> _Selection:
    if results := list(iter_results(db, run=name, laps=False)):
        return _Selection(f"run {name}", results, [])
    results = list(iter_results(db, commit=commits_starting(db, name), laps=False))
    compared = list_answers(db, Comparison, commit=name)
    if not results and not compared:
        raise InputError(
            f"Nothing in the store has the run or commit {name!r}. `coldlap results --json` "
            "shows both."
        )
    return _Selection(f"commit {name[:12]}", results, compared)


def _previous(db: Database, results: list[Result]) -> _Selection:
    if not results:
        return _Selection("", [], [])
    start, pools = results[0].ended_at, sorted({result.pool for result in results})
    week = iter_results(db, pools=pools, since=start - LOOK_BACK, laps=False)
    runs = {result.run for result in results}
    earlier = [result for result in week if result.ended_at < start and result.run not in runs]
    last_runs = {result.pool: result.run for result in earlier}
    return _Selection("the run before", [r for r in earlier if r.run == last_runs[r.pool]], [])


def _week_before(db: Database, end: datetime) -> _Selection:
    week = iter_results(db, since=end - LOOK_BACK, laps=False)
    return _Selection("the week before", [result for result in week if result.ended_at < end], [])


# A comment on GitHub holds 65,536 characters.
_SHOWN = 20
_LONGEST_CELL = 300
_DETAILS = ("laps", "first inference")


def report_blocks(report: Report) -> Iterator[Block]:
    against = f", against {report.base}" if report.base else ""
    counts = {"result": report.results, "comparison": len(report.comparisons)}
    found = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    checks = sorted(report.requirements, key=lambda each: (each.holds, each.outcome == "met"))
    yield Sentence(_headline(report))
    yield Note(f"{found or 'No result'} in {report.scope}{against}.")
    sections: dict[str, list[Row]] = {
        "Requirements": [{"job": each.job, "requirement": each.in_words} for each in checks],
        "Confirmed changes": [_change_row(each) for each in report.confirmed],
        "Comparisons": [row for each in report.comparisons for row in _sides_rows(each)],
        "Failures": [_reason_row(each) for each in reversed(report.failures)],
        "Measured": _measured_rows(report.measured),
        "Warnings": [*_warning_rows(report.measured)],
        "No longer run": [{"series": title} for title in report.no_longer_run],
        "Newly added": [{"series": title} for title in report.newly_added],
        "Other changes": [_change_row(each) for each in report.unconfirmed],
        "Untrusted results": [_reason_row(each) for each in report.untrusted],
    }
    for title, rows in sections.items():
        if rows:
            yield Heading(title)
            yield Table([{k: v[:_LONGEST_CELL] for k, v in row.items()} for row in rows[:_SHOWN]])
        if rows[_SHOWN:]:
            yield Note(f"And {len(rows) - _SHOWN} more, which coldlap report --json lists.")


def _headline(report: Report) -> str:
    unsure = report.outcomes.count("unsure")
    worse = sum(bool(each.quality and each.is_open_regression) for each in report.confirmed)
    worse += sum(bool(e.quality and e.quality.verdict == "worse") for e in report.comparisons)
    counts = {"slower": report.slower - worse, "of worse quality": worse}
    counts |= {"broken": report.outcomes.count("broken")}
    counts |= {"failed": len(report.failures), "unsure": unsure}
    if news := ", ".join(f"{count} {what}" for what, count in counts.items() if count):
        return news
    return "no open regression" if report.results or report.comparisons else "nothing was measured"


def _change_row(change: Change) -> Row:
    return {
        "series": change.title + " (simulated)" * change.simulated,
        "change": change.size,
        "status": change.standing,
        "details": "; ".join(line.rstrip(".") for line in change.details),
        "id": change.id,
    }


def _sides_rows(comparison: Comparison) -> Iterator[Row]:
    if quality := comparison.quality:
        verdict = f"{quality.verdict}. {quality.in_words}"
        yield {"comparison": comparison.title, "change": quality.size, "verdict": verdict}
    for ratio in comparison.comparisons:
        if ratio.metric in comparison.deciding:
            yield {
                "comparison": comparison.title,
                "change": f"{ratio.metric} {ratio.in_words}",
                "verdict": f"{ratio.verdict}. {ratio.still_needs or ''}".rstrip(". "),
            }


def _reason_row(result: Result) -> Row:
    return {
        "job": result.title + " (simulated)" * result.simulated,
        "ended (UTC)": f"{result.ended_at:%Y-%m-%d %H:%M}",
        "reason": " ".join(result.reasons),
    }


def _measured_rows(results: Sequence[Result]) -> list[Row]:
    """Without the columns that are empty throughout, or that a summary can do without."""
    rows = rows_of(results)
    return [
        {
            key: text
            for key, text in row.items()
            if key not in _DETAILS and any(r[key] for r in rows)
        }
        for row in rows
    ]


def _warning_rows(results: Sequence[Result]) -> Iterator[Row]:
    programs = {each.program.sha256: each for each in results if each.program}
    for each in programs.values():
        for warning in each.program.warnings if each.program else ():
            yield {"program": f"{each.model} {each.config}", "warning": warning}
