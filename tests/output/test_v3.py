import json
import socket
import socketserver
import threading
from pathlib import Path

import pytest

from coldlap.core.metric import Estimate
from coldlap.core.request import Labels
from coldlap.core.runtime import Build
from coldlap.measure.record import record
from coldlap.output.v3 import deliver, files_for, publish
from coldlap.store.home import Home
from tests.output.clickhouse import rows_in
from tests.support.results import NOON, a_result
from tests.support.servers import KEYS

FAILED = {"status": "failed", "trusted": False, "metrics": {}, "reasons": ('It said "no".',)}


def test_clickhouse_reads_from_s3_the_values_that_were_measured(s3, tmp_path):
    bucket = s3.new_bucket()
    home = Home(tmp_path, publish_url=f"s3://{bucket}")
    metrics = {
        "latency_ms": Estimate(median=2.123456, low=2, high=3),
        "load_ms": Estimate(median=8.5),
    }
    labels = Labels(repo="me/app", branch="main", commit="abc123")
    record(home, a_result(metrics=metrics, labels=labels))
    record(home, a_result(unit=None, labels=labels, **FAILED))
    assert deliver(home) is None

    rows = {row["metric"]["name"]: row for row in rows_in(s3, bucket)}
    assert {name: row["metric"]["benchmark_values"] for name, row in rows.items()} == {
        "avg_inference_latency(ms)": [pytest.approx(2.123456)],
        "model_load_time(ms)": [8.5],
        "FAILURE_REPORT": [0],
    }
    good, bad = rows["model_load_time(ms)"], rows["FAILURE_REPORT"]
    assert (good["timestamp"], good["head_sha"]) == (NOON.timestamp(), "abc123")
    assert (good["model"]["name"], good["model"]["backend"]) == ("mv3", "xnnpack_q8")
    assert good["runners"][0]["name"] == "Google Pixel 3 (private)"
    assert bad["benchmark"]["extra_info"]["failure_type"] == "GIT_JOB"
    assert good["workflow_id"] == bad["workflow_id"] > 0
    assert 0 < good["job_id"] != bad["job_id"]
    assert f"v3/me/app/{good['workflow_id']}/{good['job_id']}/result.json" in s3.writes(bucket)


@pytest.fixture
def forgetful_proxy(s3, monkeypatch):
    """Passes requests on to S3, and hangs up in place of the first answer to a PUT."""
    puts = []

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", s3.port)) as upstream:
                threading.Thread(target=self.forward, args=(upstream,), daemon=True).start()
                while answer := upstream.recv(65536):
                    if puts == ["sent"] and answer.startswith(b"HTTP/1.1 200"):
                        puts[0] = "lost"
                        return
                    self.request.sendall(answer)

        def forward(self, upstream):
            while asked := self.request.recv(65536):
                puts.extend(["sent"] * asked.startswith(b"PUT "))
                upstream.sendall(asked)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.daemon_threads, proxy.block_on_close = True, False
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://127.0.0.1:{proxy.server_address[1]}")
        yield puts
        proxy.shutdown()


def test_a_key_is_written_once_even_after_a_lost_answer(s3, forgetful_proxy, tmp_path):
    bucket = s3.new_bucket()
    home = Home(tmp_path, publish_url=f"s3://{bucket}/lab/")
    record(home, a_result())
    assert publish(home, "run")[0].error
    (delivery,) = publish(home, "run")
    assert delivery.error is None
    assert forgetful_proxy == ["lost"]
    assert [f"s3://{bucket}/{key}" for key in s3.writes(bucket)] == [delivery.location]


def test_a_refusal_by_s3_keeps_the_file_and_the_secret(s3, tmp_path):
    home = Home(tmp_path, publish_url="s3://no-such-bucket")
    record(home, a_result())
    (delivery,) = publish(home, "run")
    assert "NoSuchBucket" in delivery.error
    assert not any(secret in delivery.error for secret in KEYS.values())
    (delivery,) = publish(Home(tmp_path), "run")
    assert json.loads(Path(delivery.location).read_text())["metric"]["benchmark_values"] == [2.5]


def test_private_units_are_told_apart_by_instance_arn():
    def instance_of(**changes):
        [body] = files_for(a_result(unit=a_result().unit.but(**changes))).values()
        return json.loads(body)["benchmark"]["extra_info"].get("instance_arn")

    assert instance_of(arn="arn:aws:x") == "arn:aws:x"
    assert (instance_of(id="DESK1"), instance_of(private=False)) == ("DESK1", None)


@pytest.mark.parametrize(
    ("runtime", "labels", "head"),
    [
        ("source", {"branch": "mine", "commit": "def"}, ("local/unnamed", "mine", "def")),
        ("source", {"commit": "abc"}, ("pytorch/executorch", "source", "abc123")),
        ("source", {"repo": "me/app", "commit": "def"}, ("me/app", "source", "def")),
        ("source#pull/7/head", {}, ("pytorch/executorch", "pull/7/head", "abc123")),
    ],
)
def test_executorch_is_given_only_the_commit_that_was_measured(runtime, labels, head):
    build = Build(name=runtime, sha256="0" * 64, path=".", commit="abc123")
    [body] = files_for(a_result(runtime=runtime, build=build, labels=Labels(**labels))).values()
    record = json.loads(body)
    assert (record["repo"], record["head_branch"], record["head_sha"]) == head


def test_tails_first_inference_and_size_have_records_with_their_units():
    ours = ["p90_ms", "p99_ms", "first_inference_ms", "size_mb"]
    metrics = {name: Estimate(median=at) for at, name in enumerate(ours, 1)}
    [body] = files_for(a_result(metrics=metrics)).values()
    found = [json.loads(line)["metric"] for line in body.splitlines()]
    assert {each["name"]: each["benchmark_values"] for each in found} == {
        "p90_inference_latency(ms)": [1],
        "p99_inference_latency(ms)": [2],
        "first_inference_latency(ms)": [3],
        "model_size(mb)": [4],
    }


def test_untrusted_and_skipped_results_are_withheld():
    assert files_for(a_result(trusted=False)) == {}
    assert files_for(a_result(trusted=False, status="skipped")) == {}


def test_series_that_differ_are_different_rows_of_the_dashboard():
    variants = [{}, {"weights": "pretrained"}, {"params": {"threads": 1}}, {"clocks": "locked"}]
    variants.append({"runner": "native"})
    bodies = [body for each in variants for body in files_for(a_result(**each)).values()]
    assert len({json.loads(body)["benchmark"]["dtype"] for body in bodies}) == 5


@pytest.mark.parametrize("repo", ["../../etc", "/etc", "a b/$(x)", "..", "é" * 200])
def test_a_label_cannot_lead_a_key_out_of_its_folder(home, repo):
    record(home, a_result(labels=Labels(repo=repo)))
    written = Path(publish(home, "run")[0].location).resolve()
    assert written.is_relative_to(home.path / "published/v3")
    assert json.loads(written.read_text())["repo"] == repo


def test_a_failure_before_any_build_is_not_put_down_to_a_labelled_commit():
    [body] = files_for(a_result(build=None, labels=Labels(commit="def"), **FAILED)).values()
    assert json.loads(body)["repo"] == "local/unnamed"
