import gzip

import pytest

from coldlap import api
from coldlap.core.errors import InputError
from coldlap.imports import source


def test_imported_history_can_be_read_and_searched_for_changes(tmp_path):
    days = [f"2026-{month:02}-{day:02}" for month in (1, 2) for day in range(1, 26)]
    rows = [f"net,{day},{(10 if n < 25 else 13) + n * 7 % 5 / 50}" for n, day in enumerate(days)]
    (tmp_path / "history.csv").write_text("\n".join(["model,date,latency_ms", *rows]))
    assert (
        api.import_files(tmp_path / "history.csv").imported == len(api.results(models="net")) == 50
    )
    assert [round(change.ratio, 1) for change in api.changes()] == [1.3]


def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "MAX_BYTES", 2**20)
    (tmp_path / "big.json").write_bytes(gzip.compress(b" " * 2**21))
    with pytest.raises(InputError, match=r"big\.json: it holds more than 1 MiB"):
        api.import_files(tmp_path / "big.json")


def test_a_comparison_with_an_unknown_side_is_refused_before_any_work():
    with pytest.raises(InputError, match="Did you mean 'mv3'"):
        api.compare("mv3", "mv33")
