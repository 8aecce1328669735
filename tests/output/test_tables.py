import csv
import io

from coldlap.output.blocks import Table, markdown_of
from coldlap.output.results import as_csv, rows_of
from tests.support.results import a_result


def test_what_is_missing_is_never_0():
    results = [a_result(), a_result(status="failed", metrics={})]
    assert [row["latency"] for row in rows_of(results)] == ["2.50 ms (2.25–2.75)", "-"]
    assert [row["median"] for row in csv.DictReader(io.StringIO(as_csv(results)))] == ["2.5", ""]


def test_a_name_stays_text_in_markdown_and_csv():
    assert r"| \<b\>\|\[x\](y) |" in markdown_of([Table(rows_of([a_result(model="<b>|[x](y)")]))])
    (row,) = csv.DictReader(io.StringIO(as_csv([a_result(model='=cmd("a,b")')])))
    assert row["model"] == '\'=cmd("a,b")'
