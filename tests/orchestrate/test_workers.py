"""A server and two workers, with a home and a phone each, that share PostgreSQL and S3."""

import json
import signal
import socket
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest

from coldlap.core.comparison import Comparison
from coldlap.orchestrate import runs
from coldlap.orchestrate.environment import DIRECT, SERVED, queue_of
from coldlap.store import jobs, leases, outbox
from coldlap.store.answers import find_answer
from coldlap.store.home import Home
from coldlap.store.results import iter_results
from tests.orchestrate.serving import Api, Machine, run_here
from tests.sim.phone import make_runtime
from tests.sim.phone.bench import Bench
from tests.support.cli import eventually
from tests.support.labs import make_lab
from tests.support.phones import quick
from tests.support.servers import KEYS, S3


@pytest.fixture(scope="module")
def farm(tmp_path_factory, postgres, _adb_server):
    folder, url = tmp_path_factory.mktemp("machines"), postgres.new_database()
    lab = make_lab(folder / "lab")
    make_runtime(lab / "runtimes/android")
    (lab / "devices/far.yaml").write_text("kind: host")
    for file in (lab / "deployments").iterdir():
        if file.stem != "on_demand":
            file.unlink()
    with ExitStack() as stack:
        s3 = S3(folder)
        stack.callback(s3.stop)
        bucket = s3.new_bucket()
        env = {
            "COLDLAP_LAB": str(lab),
            "COLDLAP_DATABASE_URL": url,
            "COLDLAP_PROGRAMS_URL": f"s3://{bucket}/programs",
            "COLDLAP_PUBLISH_URL": f"s3://{bucket}",
            "AWS_ENDPOINT_URL_S3": s3.endpoint,
            "PREFECT_SERVER_API_AUTH_STRING": "lab:open-sesame",
        }
        for name in "ab":
            (lab / f"devices/{name}.yaml").write_text(json.dumps(quick(select={"serials": [name]})))
        up = stack.enter_context(
            Machine(folder / "up", env).serving("up", "--port", "0", "--pool", "host")
        )
        workers, phones = {}, {}
        for name in "ab":
            bench = stack.enter_context(Bench(folder / f"bench-{name}"))
            phones[name] = bench.add(name, speed=500)
            machine = Machine(
                folder / name, env | bench.env | {"PREFECT_API_URL": up.announced["api"]}
            )
            workers[name] = stack.enter_context(machine.serving("worker", "--pool", name))
        api = Api(up.announced["api"], ("lab", "open-sesame"))
        eventually(
            lambda: all(
                queue["last_polled"] for queue in api.post("/work_pools/coldlap/queues/filter")
            )
        )
        db = Home(folder / "test", url).db
        yield SimpleNamespace(
            up=up, workers=workers, phones=phones, api=api, db=db, s3=s3, bucket=bucket
        )


def trigger(farm, *arguments):
    ask = ["trigger", "on_demand", "--model", "tiny", *arguments, "--json"]
    return farm.up.coldlap_here(*ask).json


def conduct(farm, **parameters):
    """Runs the parent in this process, as if on the first machine. Its children go to workers."""
    with farm.up.as_here(**{SERVED: "host"}):
        run = run_here(farm.api.create("on_demand", models=["tiny"], laps=2, **parameters))
        state = runs.state_of(Home.open(), run)
        runs.cancel(Home.open(), run)  # So that it is not retried during the next test.
    return state, list(iter_results(farm.db, run=run))


def test_the_server_wants_its_credentials(farm):
    assert (
        httpx.post(f"{farm.up.announced['api']}/deployments/filter", trust_env=False).status_code
        == 401
    )


def test_each_pool_goes_to_its_worker_and_one_export_serves_both(farm):
    run, results = conduct(farm, pools=["a", "b"])
    assert run.succeeded, run.message
    assert sorted((each.pool, each.device) for each in results) == [("a", "a"), ("b", "b")]
    assert sorted(each.program.cached for each in results) == [False, True]
    for each in results:
        assert each.program.path.is_relative_to(farm.workers[each.pool].env["COLDLAP_HOME"])
    assert len(farm.s3.writes(farm.bucket, "v3")) == 2


def test_a_comparison_goes_whole_to_the_worker_that_has_its_pool(farm):
    versus = farm.api.create(f"{DIRECT}compare", a="tiny", b="tiny", pool="b", pairs=6)
    split = farm.api.create(f"{DIRECT}choose", models=["tiny"], pools=["host", "b"])
    with farm.up.as_here(**{SERVED: "host"}):
        states = [farm.api.state(run_here(run)) for run in (versus, split)]
    assert states[0]["type"] == "COMPLETED", states[0]["message"]
    assert len(find_answer(farm.db, Comparison, versus).pairs) == 6
    assert "choose runs on one machine" in states[1]["message"]


def test_with_s3_down_results_are_stored_and_then_uploaded_exactly_once(farm):
    before = farm.s3.writes(farm.bucket, "v3")
    farm.s3.stop()
    try:
        run, results = conduct(farm, pools=["a"], params={"threads": [1, 2]})
        assert [each.trusted for each in results] == [True, True]
        assert outbox.backlog(farm.db)[0] == 2
    finally:
        farm.s3.start()
    eventually(lambda: outbox.backlog(farm.db)[0] == 0)
    after = farm.s3.writes(farm.bucket, "v3")
    assert len(after) == len(set(after)) == len(before) + 2
    answer = farm.up.coldlap_here("results", "--json").out
    said = farm.api.logs(run.id) + farm.up.log.read_text() + run.model_dump_json() + answer
    assert not [secret for secret in (*KEYS.values(), "open-sesame") if secret in said]


def test_a_worker_killed_mid_job_frees_its_phone_and_the_job_is_measured_once_it_is_back(farm):
    run = trigger(farm, "--pool", "a,b", "--laps", "12")["run"]

    def laps_on_b():
        return [
            lap
            for job in jobs.unfinished(farm.db, run=run)
            if job.pool == "b"
            for lap in jobs.laps_of(farm.db, job.id)
        ]

    eventually(laps_on_b, 400)
    stored = laps_on_b()
    farm.workers["b"].end(signal.SIGKILL)
    eventually(lambda: farm.phones["b"].changes() == {})
    with farm.workers["b"].serving("worker", "--pool", "b"):
        eventually(
            lambda: farm.api.state(run)["type"] == "COMPLETED", 600, lambda: farm.api.logs(run)
        )
    a, b = sorted(iter_results(farm.db, run=run), key=lambda result: result.pool)
    assert (a.status, len(a.laps), b.status, b.counted_laps) == ("measured", 12) * 2
    assert [lap.samples_ms for lap in b.laps[: len(stored)]] == [lap.samples_ms for lap in stored]
    assert len({lap.samples_ms for lap in b.laps}) == len(b.laps)
    assert "CRASHED" in {each["state_type"] for each in farm.api.runs("pool-part")}
    assert leases.active(farm.db) == {}


def test_the_pool_of_a_machine_that_is_away_is_not_measured_on_another(farm):
    queues = {each["name"]: each for each in farm.api.post("/work_pools/coldlap/queues/filter")}
    assert queues[queue_of("a")]["description"] == socket.gethostname()
    far = farm.api.post("/work_pools/coldlap/queues", name=queue_of("far"), description="attic")
    run, [result] = conduct(farm, pools=["far"])
    assert not run.ended
    assert (result.status, result.retryable, result.laps) == ("failed", True, ())
    assert "The pool far is on attic" in result.reasons[0]

    long_ago = {"last_polled": "2020-01-01T00:00:00Z"}
    farm.api.send("PATCH", f"/work_queues/{far['id']}", long_ago).raise_for_status()
    asked = {"compare": ["a=tiny", "b=tiny", "pool=far"], "choose": ['pools=["far"]']}
    for flow, parameters in asked.items():
        before = len(farm.api.runs(DIRECT + flow))
        given = [word for each in parameters for word in ("--param", each)]
        assert (
            "The pool far is on attic" in farm.up.coldlap_here("trigger", DIRECT + flow, *given).err
        )
        assert len(farm.api.runs(DIRECT + flow)) == before
