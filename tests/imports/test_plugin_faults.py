import pytest

from coldlap.plugins import IMPORTERS
from tests.support.cli import coldlap_here

IMPORTER = """
from coldlap.imports import Draft
def recognises(source):
    return source.head.startswith("TICK")
def read(source):
    for number, line in enumerate(source.lines(), 1):
        with source.attempt(number):
            yield Draft(metrics={{"latency_ms": float(line.{split}()[1])}})
"""


@pytest.mark.parametrize(
    ("split", "status", "said"),
    [("split", 0, "line 2"), ("splt", 2, "splt_plugin.py, line 8: AttributeError")],
)
def test_a_plugins_bug_is_not_blamed_on_the_file(home, tmp_path, monkeypatch, split, status, said):
    (about := tmp_path / "tick-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: tick\nVersion: 1\n")
    (about / "entry_points.txt").write_text(f"[coldlap.importers]\ntick = {split}_plugin\n")
    (tmp_path / f"{split}_plugin.py").write_text(IMPORTER.format(split=split))
    (tmp_path / "times.log").write_text("TICK 3\nTICK soon\n")
    monkeypatch.syspath_prepend(tmp_path)
    vars(IMPORTERS).pop("_entries", None)
    try:
        done = coldlap_here("import", tmp_path / "times.log")
    finally:
        vars(IMPORTERS).pop("_entries", None)
    assert (done.status, said in done.out + done.err) == (status, True)
