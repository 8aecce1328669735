"""What a run's page shows."""

from prefect.artifacts import create_markdown_artifact, create_table_artifact

from coldlap.core.result import Run
from coldlap.orchestrate.context import current_flow_run
from coldlap.orchestrate.environment import dashboard_url
from coldlap.output.results import escaped, rows_of

RESULTS = "results"
_SHOWN = 500


def show_markdown(text: str, key: str, description: str | None = None) -> None:
    if current_flow_run():
        create_markdown_artifact(text, key=key, description=description)


def show(run: Run) -> None:
    if not current_flow_run():
        return
    results = run.results[:_SHOWN]
    rows = [
        row | {"notes": " ".join((*result.reasons, *result.notes))}
        for row, result in zip(rows_of(results), results, strict=True)
    ]
    about = f"Medians over laps, with 95 % intervals: {len(results)} of {len(run.results)} jobs."
    create_table_artifact(rows, key=RESULTS, description=about)
    lines = [
        f"- v3 records: {escaped(each.location)}"
        + (f" (waiting: {escaped(each.error)})" if each.error else "")
        for each in run.published[:_SHOWN]
    ]
    if dashboard := dashboard_url():
        lines += [f"- [{escaped(each.title)}]({dashboard}/results/{each.id})" for each in results]
    if lines:
        show_markdown("\n".join(lines), "links", "Where the results are.")
