import os

from coldlap.store.results import save_results
from tests.support.cli import coldlap_here
from tests.support.results import a_result


def test_pruning_takes_the_old_and_spares_a_series_latest_trusted_program(exported, home):
    old, needed, recent = (
        exported("tiny"),
        exported("tiny", "xnnpack_q8"),
        exported("tiny", layers=3),
    )
    for program in (old, needed):
        os.utime(program.path.with_name("program.json"), (0, 0))
    save_results(home.db, [a_result(program=needed), a_result(program=old, trusted=False)])

    def removed(*limits):
        return [
            each["program"]["key"]
            for each in coldlap_here("cache", "prune", *limits, "--json").json["removed"]
        ]

    assert removed("--max-size", "1GB") == []
    assert removed("--max-size", "0", "--dry-run") == [old.key, recent.key]
    assert removed("--older-than", "30d") == [old.key]
    assert removed("--max-size", "0") == [recent.key]
    assert [path.name for path in (home.path / "programs").iterdir()] == [needed.key]
    assert coldlap_here("cache", "prune").status == 2
