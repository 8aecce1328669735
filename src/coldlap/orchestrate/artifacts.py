"""What a run's page shows."""

from prefect.artifacts import create_markdown_artifact, create_table_artifact

from coldlap.core.result import Run
from coldlap.orchestrate.environment import dashboard_url
from coldlap.publish.tables import escaped, rows_of

RESULTS = "results"
_SHOWN = 500


def show(run: Run) -> None:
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
        create_markdown_artifact(
            "\n".join(lines), key="links", description="Where the results are."
        )
