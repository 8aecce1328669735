from unittest.mock import ANY

import pytest

from coldlap.core.comparison import Comparison
from coldlap.core.metric import Estimate
from coldlap.core.request import Labels
from coldlap.store.answers import find_answer, save_answer
from coldlap.store.results import save_results
from tests.web.reading import link, words
from tests.web.story import NEW, OLD, failed, measured, tell


@pytest.fixture
def rows(home, client):
    def compare(results, **query):
        save_results(home.db, results)
        return client.get("/api/compare", params={"a": "a1", "b": "b2"} | query).json()["rows"]

    return compare


def test_two_commits_get_a_verdict_in_each_series_with_the_worst_first(rows):
    after_ms = {"same": 10.02, "faster": 9, "slower": 11, "unsure": 10.19}
    results = [measured(2, 10, OLD, model=name) for name in (*after_ms, "broken")]
    results += [measured(1, ms, NEW, model=name) for name, ms in after_ms.items()]

    found = rows([*results, failed(1, commit=NEW, model="broken")])

    assert [(row["series_a"]["model"], row["verdict"]) for row in found] == [
        *((name, name) for name in ("slower", "faster", "unsure", "same")),
        ("broken", None),
    ]
    assert found[0]["low"] < found[0]["ratio"] == pytest.approx(1.1)
    assert found[-1]["b"] is None


def test_a_commit_that_was_measured_as_a_ref_is_held_against_one_of_main(rows):
    (row,) = rows([measured(2, runtime="et"), measured(1, 11, NEW, runtime="et#pull/7/head")])
    assert row["verdict"] == "slower"


def test_a_slower_unit_is_not_taken_for_a_slower_commit(rows):
    (apart,) = rows([measured(9, 10, OLD, device="A"), measured(1, 12, NEW, device="B")])
    assert (apart["verdict"], apart["note"]) == ("unsure", "on different units")

    (together,) = rows([measured(2, 10, NEW, device="A")])
    assert together["verdict"] == "same"


def test_results_that_scatter_widen_the_interval_and_untrusted_ones_do_not_count(rows):
    scattered = [measured(9 - i, ms, OLD) for i, ms in enumerate((12, 8, 10))]
    (row,) = rows([*scattered, measured(2, 11, NEW), measured(1, 99, NEW, trusted=False)])

    assert (row["a"]["results"], row["b"]["value"]["median"], row["verdict"]) == (3, 11, "unsure")


def test_fewer_tokens_a_second_is_slower(rows):
    def decoding(rate, runtime):
        metrics = {"decode_tokens_per_s": Estimate(median=rate, low=rate - 0.1, high=rate + 0.1)}
        return measured(1, runtime=runtime, metrics=metrics)

    (row,) = rows([decoding(50, "old"), decoding(40, "new")], by="runtime", a="old", b="new")
    assert row["verdict"] == "slower"


def test_configs_are_matched_where_all_else_is_equal(rows):
    results = [measured(1, 20, config="fp32"), measured(1, 10, config="q8")]
    results.append(measured(1, 99, config="q8", params={"threads": 1}))

    assert [row["ratio"] for row in rows(results, by="config", a="fp32", b="q8")] == [0.5, None]


def test_the_page_opens_on_the_last_two_commits_and_names_a_wrong_one(home, client):
    save_results(home.db, [measured(3, 5, "a1ff"), measured(2, 10, OLD), measured(1, 11, NEW)])

    save_results(home.db, [measured(0, commit="cc00", model="imported", runtime="imported")])

    page = client.get("/compare")

    assert "A: a1a1a1a1a1 B: b2b2b2b2b2" in words(page)
    assert dict(page.url.params) == {"a": OLD, "b": NEW, "until": ANY}, (
        "the address must keep its meaning"
    )
    assert dict(client.get("/compare?a=a1a1").url.params) == {"a": OLD, "b": NEW, "until": ANY}
    assert "No other commit has a series in common" in words(client.get("/compare?a=cc00"))
    assert "Several start like that" in words(client.get("/compare?a=a1&b=b2"))
    assert "'zz' matches no single commit" in words(client.get("/compare?a=zz&b=b2"))


def test_configs_from_different_builds_get_no_ratio_but_that_of_a_build_they_share(home, client):
    def history(config, commit, first_hour, values):
        """As an imported table has it: a commit, and no hashes."""
        bare = {"config": config, "build": None, "program": None, "labels": Labels(commit=commit)}
        return [measured(first_hour - i, ms, **bare) for i, ms in enumerate(values)]

    before = history("fp32", OLD, 90, (10, 10.01, 9.99)) + history("q8", OLD, 90, (9, 9.01, 8.99))
    save_results(home.db, [*before, *history("fp32", NEW, 9, (7, 7.01, 6.99))])

    (row,) = client.get("/api/compare?by=config&a=fp32&b=q8").json()["rows"]
    page = client.get("/compare?by=config")

    assert (row["a"]["value"]["median"], row["ratio"], row["verdict"]) == (7, None, "unsure")
    assert (row["alike"]["ratio"], row["alike"]["verdict"]) == (pytest.approx(0.9), "faster")
    for part in ("not like with like", "b2b2b2b2b2 , 7 h ago", "a1a1a1a1a1 , 4 d ago", "the rest"):
        assert part in words(page)
    assert f'name="series" value="{before[-1].series}"' in page.text


def test_a_comparison_that_was_stopped_before_its_first_pair_has_its_pages(home, client):
    tell(home)
    stopped = find_answer(home.db, Comparison, "compared")
    save_answer(home.db, stopped.but(comparisons=(), pairs=(), stopped=True), ())

    for address in ("/compare", "/comparisons/compared", "/runs/compared"):
        assert "stopped" in words(client.get(address)), address


def test_two_commits_that_were_one_build_are_not_called_the_same(home, client):
    save_results(home.db, [measured(2), measured(1, labels=Labels(commit=NEW))])

    said = words(client.get("/compare"))

    assert "These two commits were one build" in said
    assert "b2b2b2b2b2 on a1a1a1a1a1" in said
    assert "same" not in said


def test_it_opens_on_configs_with_rows_in_common_and_offers_their_own_metrics(home, client):
    own = {"metrics": {"time_kernel": Estimate(median=1)}}
    imported = [measured(1, config="unknown", params={"size": n}) for n in range(5)]
    save_results(
        home.db, [*imported, measured(1, config="x", **own), measured(1, config="y", **own)]
    )

    page = client.get("/compare?by=config")

    assert "A: x B: y" in words(page)
    assert '<option value="time_kernel"' in page.text


def test_a_shared_address_keeps_its_figures_and_two_models_stand_side_by_side(home, client):
    sides = [("spin", "a", 10), ("lora", "b", 12)]
    save_results(home.db, [measured(1, ms, model=m, config=c) for m, c, ms in sides])
    shared = client.get("/compare?by=model&a=spin&b=lora")
    save_results(home.db, [measured(0, 5, model="lora", config="b")])
    assert "+20.0 %" in words(shared)
    assert "+20.0 %" in words(client.get(shared.url))
    assert "-50.0 %" in words(client.get(link(shared, "Show the newest")))


def test_a_pull_requests_result_is_labelled_in_lists_and_left_out_of_a_series_csv(home, client):
    ours, theirs = measured(2), measured(1, labels=Labels(branch="pull/7/head"))
    save_results(home.db, [ours, theirs])
    text = client.get(link(client.get(f"/series/{ours.series}"), "Download CSV")).text
    assert (ours.id in text, theirs.id in text) == (True, False)
    assert "branch pull/7/head" in words(client.get("/results"))


def test_a_second_acknowledgement_adds_its_note_under_its_own_name(home, client):
    change = tell(home).change.id
    for by, note in (("Ann", "expected"), ("Kim", "is it?")):
        page = client.post("/actions/acknowledge", data={"change": change, "by": by, "note": note})
    assert "by Ann" in words(page)
    assert "expected | Kim added: is it?" in words(page)
