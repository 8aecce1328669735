"""Dry runs, undoing, imports that stop part-way, and coldlap's own CSV."""

import csv
import io
import sys
from importlib.metadata import EntryPoint
from types import SimpleNamespace

import pytest

from coldlap.core.errors import InputError, StoreError
from coldlap.core.metric import Estimate
from coldlap.imports import Draft, files
from coldlap.imports.results import undo_import
from coldlap.output.results import as_csv
from coldlap.plugins import IMPORTERS
from coldlap.store.results import iter_results, save_results
from coldlap.store.series import list_series
from tests.imports.test_columns import dated
from tests.support.cli import coldlap_here
from tests.support.results import a_result

WEEK = dated("model,latency_ms", *(f"net,{ms}" for ms in range(1, 8)))


def test_a_dry_run_shows_the_columns_and_an_import_is_undone_by_the_command_it_prints(tmp_path):
    (file := tmp_path / "week.csv").write_text(WEEK)
    dry = coldlap_here("import", file, "--dry-run").out
    assert "metric latency_ms, in ms, lower is better" in dry
    assert "Would import 7 results" in dry
    done = coldlap_here("import", file).out
    assert "Imported 7 results" in done
    undone = coldlap_here(*done.rpartition("coldlap ")[2].split())
    assert undone.out == "Removed 7 results that came from week.csv.\n"


def test_undoing_removes_only_what_that_import_added(load, home):
    save_results(home.db, [a_result()])
    load(WEEK[: WEEK.index("2025-03-04")], "first.csv")
    before = list(iter_results(home.db)), list_series(home.db)
    load(WEEK, "second.csv")
    load(WEEK, "other.csv", model="other")
    assert undo_import(home, "some/folder/second.csv").removed == 4
    assert undo_import(home).files == ("other.csv",)
    assert (list(iter_results(home.db)), list_series(home.db)) == before
    with pytest.raises(InputError, match=r"No import has .*'nope'.*first\.csv"):
        undo_import(home, "nope")


def test_an_import_that_stops_says_how_much_it_stored_and_goes_on_from_there(load, monkeypatch):
    def add_until_full(connection, batch, add=files.add_results):
        if batch[0].ended_at.day > 3:
            raise StoreError("The disk is full.")
        return add(connection, batch)

    with monkeypatch.context() as patched:
        patched.setattr(files, "_BATCH", 3)
        patched.setattr(files, "add_results", add_until_full)
        with pytest.raises(StoreError, match=r"is full\. 3 results were stored .* --undo \d"):
            load(WEEK)
    done, _ = load(WEEK)
    assert (done.imported, done.duplicates) == (4, 3)


def test_coldlaps_own_csv_comes_back_as_it_went(load):
    metrics = {"latency_ms": Estimate(median=1.234, low=1.125, high=2), "-x": Estimate(median=-1)}
    results = [
        a_result(model="=sum", params={"batch": "1", "note": "a b=c", "n": 2}, metrics=metrics),
        a_result(model="'-odd", config="-O2", clocks="locked", trusted=False, reasons=("Hot.",)),
        a_result(status="failed", trusted=False, metrics={}, reasons=("It\nbroke.", "Twice.")),
    ]
    results.sort(key=lambda each: (each.ended_at, each.id))
    _, back = load(as_csv(results))
    assert as_csv(back) == as_csv(results)
    assert [each.series for each in back] == [each.series for each in results]


def test_the_csv_of_a_release_without_details_keeps_its_parameters(load):
    result = a_result(params={"threads": 4, "mode": "very fast"})
    rows = [row[:-1] for row in csv.reader(io.StringIO(as_csv([result])))]
    csv.writer(text := io.StringIO()).writerows(rows)
    _, (back,) = load(text.getvalue())
    assert (back.series, back.metrics) == (result.series, result.metrics)


def test_a_package_adds_an_importer_by_an_entry_point(load, monkeypatch):
    def read(source):
        for line in source.lines():
            _, model, ms = line.split()
            yield Draft({"model": model}, {"latency_ms": float(ms)})

    plugin = SimpleNamespace(recognises=lambda source: source.head.startswith("TIMED "), read=read)
    monkeypatch.setitem(sys.modules, "timer", plugin)
    monkeypatch.setitem(IMPORTERS._entries, "timer", [EntryPoint("timer", "timer", "")])
    done, (result,) = load("TIMED net 2.5\n")
    assert (done.files[0].format, result.metrics["latency_ms"].median) == ("timer", 2.5)
    monkeypatch.setitem(IMPORTERS._entries, "twin", [EntryPoint("twin", "timer", "")])
    with pytest.raises(InputError, match=r"could be timer or twin\. Choose one with --format"):
        load("TIMED net 2.5\n")


@pytest.mark.parametrize(
    ("head", "row"),
    [
        ("date,model,latency_ms", "2025-03-01,net,5"),
        ("job,model,latency_ms", "7,net,5"),
        ("model,latency_ms", "net,5"),
        ("date,model,metric,value", "2025-03-01,net,latency_ms,5\n2025-03-01,net,load_ms,9"),
    ],
)
def test_equal_rows_are_all_kept_and_never_added_twice(load, head, row):
    def counts(rows):
        done, _ = load("\n".join([head, *[row] * rows]))
        return done.imported, done.duplicates

    assert [counts(3), counts(3), counts(1), counts(4)] == [(3, 0), (0, 3), (0, 1), (1, 3)]


def test_a_row_has_the_id_that_a_release_gave_it(load):
    _, (result,) = load("date,model,latency_ms\n2025-03-01,net,5\n")
    assert result.id == "910252f0bfc3750f"
