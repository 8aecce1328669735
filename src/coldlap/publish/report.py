"""Reports and comparisons as Markdown."""

from collections.abc import Iterator, Sequence

from coldlap.core.change import Change
from coldlap.core.comparison import Comparison, Ratio, Side, percent
from coldlap.core.report import JobCheck, Report
from coldlap.core.result import Result
from coldlap.core.words import counted, figure
from coldlap.publish.tables import Row, as_markdown, escaped, rows_of

# A comment on GitHub holds 65,536 characters.
_SHOWN = 20
_LONGEST_CELL = 300
_DETAILS = ("laps", "first inference")


def report_markdown(report: Report) -> str:
    against = f", against {escaped(report.base)}" if report.base else ""
    counts = {"result": report.results, "comparison": len(report.comparisons)}
    found = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    checks = sorted(report.requirements, key=lambda each: (each.holds, each.outcome == "met"))
    parts = [
        f"## coldlap: {_headline(report)}\n",
        f"{found or 'No result'} in {escaped(report.scope)}{against}.\n",
        *_section("Requirements", [_check_row(each) for each in checks]),
        *_section("Confirmed changes", [_change_row(each) for each in report.confirmed]),
        *_section("Comparisons", [row for c in report.comparisons for row in _sides_rows(c)]),
        *_section("Failures", [_reason_row(each) for each in reversed(report.failures)]),
        *_section("Measured", _measured_rows(report.measured)),
        *_section("Warnings", [*_warning_rows(report.measured)]),
        *_section("No longer run", [{"series": title} for title in report.no_longer_run]),
        *_section("Newly added", [{"series": title} for title in report.newly_added]),
        *_section("Other changes", [_change_row(each) for each in report.unconfirmed]),
        *_section("Untrusted results", [_reason_row(each) for each in report.untrusted]),
    ]
    return "\n".join(parts)


def comparison_markdown(comparison: Comparison) -> str:
    parts = [
        f"## coldlap: {comparison.verdict}\n",
        f"{escaped(comparison_title(comparison))}\n",
        as_markdown(ratio_rows(comparison)),
        f"{what_decides(comparison)}\n",
        as_markdown([_side_row("A", comparison.a), _side_row("B", comparison.b)]),
        *(f"{escaped(remark)}\n" for remark in (*comparison.remarks, *comparison.about_programs)),
    ]
    return "\n".join(parts)


def comparison_title(comparison: Comparison) -> str:
    where = comparison.pool + " (simulated)" * comparison.device.simulated
    return f"{comparison.b.label} against {comparison.a.label} on {where}"


def ratio_rows(comparison: Comparison) -> list[Row]:
    """The metrics that decide come first."""
    ratios = sorted(comparison.comparisons, key=lambda each: each.metric not in comparison.deciding)
    return [
        {
            "metric": ratio.metric,
            "A": figure(ratio.a.median) if ratio.a else "-",
            "B": figure(ratio.b.median) if ratio.b else "-",
            "B over A": percent(ratio.ratio),
            "95 % interval": ratio.interval,
            "verdict": verdict_in_words(ratio),
            "pairs": str(ratio.pairs),
        }
        for ratio in ratios
    ]


def verdict_in_words(ratio: Ratio) -> str:
    sizes = {"slower": "larger", "faster": "smaller"} if ratio.metric.endswith("_mb") else {}
    return sizes.get(ratio.verdict, ratio.verdict)


def what_decides(comparison: Comparison) -> str:
    return (
        f"The verdict rests on {' and '.join(comparison.deciding)} alone; the other rows are for "
        f"information. A change within {comparison.margin * 100:g} % counts as the same."
    )


def _side_row(name: str, side: Side) -> Row:
    build = side.workload.build
    return {
        "side": f"{name}, {side.label}",
        "program": side.workload.program.sha256[:8],
        "runtime": build.sha256[:8],
        "commit": (build.commit or "unknown")[:12],
    }


def _headline(report: Report) -> str:
    unsure = report.outcomes.count("unsure")
    counts = {"slower": report.slower, "broken": report.outcomes.count("broken")}
    counts |= {"failed": len(report.failures), "unsure": unsure}
    if news := ", ".join(f"{count} {what}" for what, count in counts.items() if count):
        return news
    return "no open regression" if report.results or report.comparisons else "nothing was measured"


def _section(title: str, rows: Sequence[Row]) -> Iterator[str]:
    if rows:
        yield f"### {title}\n"
        yield as_markdown([{k: v[:_LONGEST_CELL] for k, v in r.items()} for r in rows[:_SHOWN]])
    if len(rows) > _SHOWN:
        yield f"And {len(rows) - _SHOWN} more, which `coldlap report --json` lists.\n"


def _change_row(change: Change) -> Row:
    return {
        "series": change.title + " (simulated)" * change.simulated,
        "change": change.size,
        "status": change.standing,
        "details": "; ".join(line.rstrip(".") for line in change.details),
        "id": change.id,
    }


def _sides_rows(comparison: Comparison) -> Iterator[Row]:
    for ratio in comparison.comparisons:
        if ratio.metric in comparison.deciding:
            yield {
                "comparison": comparison_title(comparison),
                "change": f"{ratio.metric} {ratio.in_words}",
                "verdict": f"{ratio.verdict}. {ratio.still_needs or ''}".rstrip(". "),
            }


def _reason_row(result: Result) -> Row:
    return {
        "job": result.title + " (simulated)" * result.simulated,
        "ended (UTC)": f"{result.ended_at:%Y-%m-%d %H:%M}",
        "reason": " ".join(result.reasons),
    }


def _check_row(check: JobCheck) -> Row:
    return {"job": check.job, "requirement": check.in_words}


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
