import csv
import io

from prometheus_client.parser import text_string_to_metric_families

from coldlap.core.result import Result
from coldlap.store.results import save_results
from tests.support.results import a_result
from tests.web.reading import words
from tests.web.story import failed, measured, tell


def test_pages_of_results_lose_and_repeat_none_though_their_times_are_equal(any_home, client):
    results = [a_result() for _ in range(7)]
    save_results(any_home.db, [*results, a_result(model="other")])

    ids, query = [], {"model": "mv3", "limit": 3, "after": ""}
    while query["after"] is not None:
        page = client.get("/api/results", params=query).json()
        ids += [result["id"] for result in page["results"]]
        query["after"] = page["next"]

    assert sorted(ids) == sorted(result.id for result in results)


def test_each_filter_narrows_the_results(home, client):
    odd = failed(30, model="m", pool="p", run="r", commit="ff00")
    save_results(home.db, [odd, measured(1)])
    filters = {"series": odd.series, "model": "m", "pool": "p", "run": "r", "commit": "ff00"}

    for name, value in (filters | {"status": "failed", "until": "1d"}).items():
        found = client.get("/api/results", params={name: value}).json()["results"]
        assert [result["id"] for result in found] == [odd.id], name


def test_results_are_found_by_the_start_of_a_commit_and_by_their_trust(any_home, client):
    doubted, sound = measured(2, trusted=False), measured(1, commit="ff00" * 10)
    save_results(any_home.db, [doubted, sound, failed(3, commit="ee")])

    for query, wanted in (
        ({"commit": "ff00ff00ff"}, sound),
        ({"status": "trusted"}, sound),
        ({"status": "untrusted"}, doubted),
    ):
        found = client.get("/api/results", params=query).json()["results"]
        assert [result["id"] for result in found] == [wanted.id], query


def test_a_result_comes_back_whole(home, client):
    save_results(home.db, [result := measured(1)])
    assert Result(**client.get(f"/api/results/{result.id}").json()) == result


def test_csv_has_every_result_once_no_formula_and_no_zero_for_a_failure(home, client):
    save_results(home.db, [*(a_result() for _ in range(1001)), failed(0, "=1+1", model="m")])

    answer = client.get("/api/results.csv")
    rows = list(csv.DictReader(io.StringIO(answer.text)))

    assert "attachment" in answer.headers["content-disposition"]
    assert len(rows) == len({row["id"] for row in rows}) == 1002
    assert [(r["reasons"], r["median"]) for r in rows if r["model"] == "m"] == [("'=1+1", "")]


def test_the_api_only_reads_and_each_route_is_on_its_page_and_answers(home, client):
    story, page = tell(home), words(client.get("/api"))
    ids = {"series_id": story.series, "result_id": story.first.id, "comparison_id": "compared"}
    ids |= {"profile_id": "profiled", "choice_id": "chosen"}
    ids |= {"answer_id": "profiled", "file": "trace"}

    for route, methods in client.get("/api/openapi.json").json()["paths"].items():
        assert methods.keys() == {"get"}
        assert f"GET {route} {methods['get']['description']}" in page
        assert client.get(route.format(**ids), params={"a": "a1", "b": "b2"}).is_success, route


def test_errors_are_json(client):
    for address, status in (("results/x", 404), ("results?limit=0", 400), ("compare", 400)):
        answer = client.get(f"/api/{address}")
        assert (answer.status_code, answer.json().keys()) == (status, {"error"})


def test_prometheus_reads_the_last_trusted_values_and_what_needs_attention(home, client):
    story = tell(home, 'a"b\\')
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = {family.name: family.samples for family in families}

    (value,) = (each for each in samples["coldlap_value"] if each.labels["series"] == story.series)
    assert (value.value, value.labels["model"], value.labels["simulated"]) == (11, 'a"b\\', "true")
    attention = {each.labels["kind"]: each.value for each in samples["coldlap_attention"]}
    assert attention == {"regression": 1, "failing": 1, "silent": 0, "sick_unit": 1}
    assert [each.value for each in samples["coldlap_unit_celsius"]] == [31]
    assert samples["coldlap_waiting"][0].value == 1
