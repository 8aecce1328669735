from datetime import timedelta

import pytest
from markdown_it import MarkdownIt

from coldlap.core.errors import InputError
from coldlap.core.request import Labels
from coldlap.output.blocks import markdown_of
from coldlap.output.report import report, report_blocks
from coldlap.store.results import save_results
from coldlap.system.clock import now
from tests.support.results import a_result

REASON = "a | b\n<img src=x> @everyone [link](http://x)"


@pytest.fixture
def two_runs(home):
    def run(name, hours_ago, model, **fields):
        at, labels = now() - timedelta(hours=hours_ago), Labels(commit=name * 8)
        return a_result(run=name, ended_at=at, labels=labels, model=model, **fields)

    failed = {"status": "failed", "trusted": False, "reasons": (REASON,), "metrics": {}}
    save_results(home.db, [run("ab", 30, model) for model in ("kept", "gone", "broken")])
    save_results(
        home.db, [run("cd", 1, "kept"), run("cd", 1, "new"), run("cd", 1, "broken", **failed)]
    )


@pytest.mark.parametrize("scope", [{}, {"head": "cd"}, {"head": "cdcdcd", "base": "ababab"}])
def test_a_report_tells_what_went_what_came_and_what_failed(two_runs, home, scope):
    found = report(home, **scope)
    assert [title.split()[0] for title in (*found.no_longer_run, *found.newly_added)] == [
        "gone",
        "new",
    ]
    assert ([result.model for result in found.failures], found.slower) == (["broken"], 0)


def test_a_reason_stays_text_in_its_own_cell(two_runs, home):
    html = MarkdownIt().enable("table").render(markdown_of(report_blocks(report(home))))
    assert "<td>a | b &lt;img src=x&gt; @everyone [link](http://x)</td>" in html
    assert "<h2>coldlap: 1 failed</h2>" in html


def test_an_empty_store_is_not_called_a_success(home):
    assert "nothing was measured" in markdown_of(report_blocks(report(home)))
    with pytest.raises(InputError, match="'abc'"):
        report(home, "abc")
