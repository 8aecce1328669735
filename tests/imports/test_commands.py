import json

import pytest

from coldlap.core.errors import InputError
from coldlap.judge.ratios import metric_ratio
from tests.judge.noise import series
from tests.support.cli import coldlap_here

ROWS = [
    {"size": 1, "fused": True, "old": 2, "new": 1},
    {"size": 2, "fused": False, "old": 1, "new": 8},
]
SWEEP = "12 KiB\n" + "\n|\n".join(map(json.dumps, ROWS))


def test_a_sweep_copied_from_a_page_gives_its_ratio_and_imports_only_once(tmp_path):
    (file := tmp_path / "kernels.txt").write_text(SWEEP)
    first = coldlap_here("import", file, "--params", "size,fused")
    assert "kernels.txt, line 1, 3: is not a JSON object" in first.out
    second = coldlap_here("import", tmp_path / "kernels.txt", "--params", "size,fused", "--json")
    assert (second.status, second.json["imported"], second.json["duplicates"]) == (0, 0, 2)
    ratio = coldlap_here("results", "--ratio", "NEW/old", "--json").json
    assert (ratio["geomean"], ratio["lower"], ratio["n"]) == (pytest.approx(2), 1, 2)


def test_params_name_the_series_and_a_wrong_one_is_refused(load):
    with pytest.raises(InputError, match="Did you mean 'size'"):
        load(SWEEP, params=["sise"])
    _, (first, _) = load(SWEEP, params=["Size", "fused"])
    assert (first.params, list(first.metrics)) == ({"Size": 1, "fused": "true"}, ["old", "new"])


def test_a_ratio_takes_names_with_a_slash_and_leaves_out_zeros(load):
    _, results = load("tok/s,base\n4,2\n0,2\n")
    found = metric_ratio(results, "tok/s/base")
    assert (found.geomean, found.n, found.left_out) == (pytest.approx(2), 1, 1)
    with pytest.raises(InputError, match="Did you mean 'base'"):
        metric_ratio(results, "tok/s/bass")


def test_one_unreadable_file_stores_nothing_and_nothing_to_import_is_wrong_input(tmp_path):
    (good := tmp_path / "good.txt").write_text(SWEEP)
    (empty := tmp_path / "empty.csv").write_text("")
    missing = coldlap_here("import", good, tmp_path / "gone.csv")
    assert (missing.status, "gone.csv: No such file" in missing.err) == (2, True)
    assert coldlap_here("import", empty).status == 2
    assert coldlap_here("import", good, "--json").json["imported"] == 2


def test_a_change_in_a_file_is_counted_by_rows_gaps_included(tmp_path):
    values = [f"{value:.2f}".replace(".", ",") for value in series(80, 0, steps=[(50, 1.2)])]
    values[10], values[20] = "", "failed"
    rows = "".join(f"{index};{value}\n" for index, value in enumerate(values))
    (file := tmp_path / "series.csv").write_text(f"Latency\nIndex;Value\n{rows}")
    found = coldlap_here("changes", "--series", file, "--json").json
    (change,) = found["changes"]
    assert (change["index"], change["ratio"]) == (50, pytest.approx(1.2, abs=0.03))
    assert [each["line"] for each in found["skipped"]] == [1, 13, 23]
    assert "From index 50 (line 53): +" in coldlap_here("changes", "--series", file).out


def test_imported_history_shows_its_changes_in_the_order_of_time(tmp_path):
    values = series(60, 0, steps=[(40, 1.2)])
    rows = [f"{1750000000 + 7200 * at},{value}\n" for at, value in enumerate(values)]
    (file := tmp_path / "mv2.csv").write_text("timestamp,value\n" + "".join(reversed(rows)))
    coldlap_here("import", file)
    (stored,) = coldlap_here("changes", "--json").json["changes"]
    (in_file,) = coldlap_here("changes", "--series", file, "--json").json["changes"]
    assert (stored["index"], stored["status"], in_file["index"]) == (40, "suspected", 19)
    assert stored["ratio"] == pytest.approx(in_file["ratio"])
