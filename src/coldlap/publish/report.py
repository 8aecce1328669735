"""Reports and comparisons as Markdown."""

from collections.abc import Iterator, Sequence

from coldlap.core.change import Change
from coldlap.core.comparison import Comparison, Side, percent
from coldlap.core.report import Report
from coldlap.core.result import Result
from coldlap.core.words import counted
from coldlap.publish.tables import Row, as_markdown, escaped

# A comment on GitHub holds 65,536 characters.
_SHOWN = 20
_LONGEST_CELL = 300


def report_markdown(report: Report) -> str:
    against = f", against {escaped(report.base)}" if report.base else ""
    counts = {"result": report.results, "comparison": len(report.comparisons)}
    found = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    parts = [
        f"## coldlap: {_headline(report)}\n",
        f"{found or 'No result'} in {escaped(report.scope)}{against}.\n",
        *_section("Confirmed changes", [_change_row(each) for each in report.confirmed]),
        *_section("Comparisons", [row for c in report.comparisons for row in _sides_rows(c)]),
        *_section("Failures", [_reason_row(each) for each in reversed(report.failures)]),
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
        f"The margin is {comparison.margin * 100:g} %.\n",
        as_markdown([_side_row("A", comparison.a), _side_row("B", comparison.b)]),
        *(f"{escaped(remark)}\n" for remark in comparison.remarks),
    ]
    return "\n".join(parts)


def comparison_title(comparison: Comparison) -> str:
    where = comparison.pool + " (simulated)" * comparison.device.simulated
    return f"{comparison.b.label} against {comparison.a.label} on {where}"


def ratio_rows(comparison: Comparison) -> list[Row]:
    return [
        {
            "metric": ratio.metric,
            "B over A": percent(ratio.ratio),
            "95 % interval": ratio.interval,
            "verdict": ratio.verdict + ("" if ratio.metric in comparison.deciding else " (aside)"),
            "pairs": str(ratio.pairs),
        }
        for ratio in comparison.comparisons
    ]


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
    counts = {"slower": report.slower, "failed": len(report.failures), "unsure": unsure}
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
