"""Recorded answers of the real service, through real boto3 and coldlap's readers."""

import json
import re

import pytest

from coldlap.core.errors import DeviceError
from coldlap.pools.device_farm.client import Artifact, Client, Execution, TransientError, Upload
from coldlap.pools.device_farm.transfers import read_spec_output
from tests.sim.farm.catalog import arn


@pytest.fixture
def samples(shared):
    return shared / "samples" / "device-farm"


@pytest.fixture
def replaying(farm, samples):
    def replaying(operation, name):
        farm.fail(operation, json.loads((samples / name).read_text()))
        return Client(None, 0.01)

    return replaying


def test_a_completed_run(replaying):
    client = replaying("GetRun", "get-run-completed.json")
    run = client.one(Execution, "get_run", "run", arn=arn("run"))
    assert (run.completed, run.queued, run.outcome) == (True, False, "PASSED")
    assert (run.device_minutes.total, run.device_minutes.metered) == (10.54, 9.57)


def test_a_public_job_names_no_unit(replaying):
    client = replaying("ListJobs", "list-jobs-iphone.json")
    [job] = client.every(Execution, "list_jobs", "jobs", arn=arn("run"))
    assert (job.device.product, job.device.system) == ("Apple iPhone X", "iOS 11.4")
    assert (job.device.fleet_type, job.instance_arn) == ("PUBLIC", None)


def test_artifacts_of_undocumented_types(replaying):
    client = replaying("ListArtifacts", "list-artifacts-file.json")
    found = client.every(Artifact, "list_artifacts", "artifacts", arn=arn("job"), type="FILE")
    types = [each.type for each in found]
    counted = ("DEVICE_LOG", "RAW_FILE", "TESTSPEC_OUTPUT", "CUSTOMER_ARTIFACT")
    assert (len(types), *map(types.count, counted)) == (12, 3, 5, 1, 0)


def test_an_upload_before_and_after_its_put(replaying):
    request = {"projectArn": arn("project"), "name": "app.apk", "type": "ANDROID_APP"}
    new = replaying("CreateUpload", "create-upload.json").one(
        Upload, "create_upload", "upload", **request
    )
    assert (new.status, new.type, new.url[-13:]) == ("INITIALIZED", "ANDROID_APP", "Expires=86400")
    done = replaying("GetUpload", "get-upload-succeeded.json").one(
        Upload, "get_upload", "upload", arn=new.arn
    )
    assert (done.status, done.message) == ("SUCCEEDED", "")
    assert json.loads(done.metadata)["package_name"] == "com.example.client"


def test_a_refusal_to_schedule_is_final(farm, samples):
    text = (samples / "error-schedule-run-unprocessed.txt").read_text()
    farm.fail("ScheduleRun", "refused")
    with pytest.raises(DeviceError) as raised:
        Client(None, 0.01).call("schedule_run", projectArn=arn("project"), test={"type": "XCTEST"})
    assert re.search(r"ArgumentException: [^.]+\.", text)[0] in str(raised.value)
    assert not isinstance(raised.value, TransientError)


def test_a_specs_output_gives_its_tail_though_it_shows_no_verdict(samples):
    output = read_spec_output((samples / "testspec-output-android-excerpt.txt").read_text())
    assert output == ([], "cpu_cores=8 / mem_total_kb=2878756 / status=FAIL")
