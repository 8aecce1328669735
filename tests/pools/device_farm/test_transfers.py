import logging
import zipfile

import pytest

from coldlap.core.errors import DeviceError, InputError
from coldlap.pools.device_farm import transfers
from coldlap.pools.device_farm.client import Client
from coldlap.pools.device_farm.transfers import MAX_UPLOAD_BYTES, UploadFile, upload
from tests.sim.farm.catalog import arn

PARCEL = UploadFile("EXTERNAL_DATA", ".zip", {"weights": b"0" * 3_000_000})


@pytest.fixture
def put(farm):
    return lambda file=PARCEL: upload(Client(None, 0.02), arn("project"), file)


def test_an_upload_is_reused_while_it_lives(farm, put):
    for other in range(3):
        put(UploadFile("EXTERNAL_DATA", ".zip", {"weights": bytes([other])}))
    first = put()
    assert (put(), farm.calls.count("PUT")) == (first, 4)
    farm.uploads[-1]["created"] -= 29 * 86_400
    assert put() != first


def test_a_failed_put_is_sent_again_to_a_fresh_url(farm, put):
    farm.fail("PUT", "broken", "dropped", "expired")
    with zipfile.ZipFile(farm.upload_files[first := put()]) as arrived:
        assert arrived.read("weights") == PARCEL.content["weights"]
    assert put() == first


def test_a_put_that_keeps_failing_shows_no_url(farm, put, caplog):
    caplog.set_level(logging.INFO, "coldlap")
    farm.fail("PUT", *["broken"] * 9)
    with pytest.raises(DeviceError, match="HTTP 503") as raised:
        put()
    assert "Signature" not in f"{raised.value}{caplog.text}"


def test_a_refused_upload_gives_the_services_reason(put):
    with pytest.raises(DeviceError, match=r"refused the IOS_APP upload.*not a zip"):
        put(UploadFile("IOS_APP", ".ipa", b"text"))


def test_more_than_the_service_takes_is_not_sent(farm, put, tmp_path):
    with (path := tmp_path / "huge").open("wb") as sparse:
        sparse.truncate(MAX_UPLOAD_BYTES + 1)
    with pytest.raises(InputError, match="takes 4 GB"):
        put(UploadFile("EXTERNAL_DATA", ".zip", {"weights": path}))
    assert farm.calls == []


def test_a_download_outlasts_an_expired_url_and_a_cut(farm, measure):
    farm.edit_artifacts = lambda files: {"CUSTOMER_ARTIFACT": files["CUSTOMER_ARTIFACT"]}
    farm.fail("GET", "expired", "dropped", "broken")
    assert len(measure()) == 2


def test_laps_come_from_the_specs_output_when_the_archive_is_missing(farm, measure):
    whole = measure()
    del farm.runs[0].files[farm.runs[0].jobs[0]["arn"]]["CUSTOMER_ARTIFACT"]
    assert measure() == whole


@pytest.mark.parametrize(
    ("name", "size", "reason"),
    [("../lap-0-1-1.txt", 1, "leads out of"), ("lap-0-1-1.txt", 200_000, "more than the limit")],
)
def test_an_archive_that_is_unsafe_to_unpack_is_passed_over(
    farm, measure, monkeypatch, caplog, name, size, reason
):
    def replace(files):
        with zipfile.ZipFile(files["CUSTOMER_ARTIFACT"], "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(name, "0" * size)
        return files

    monkeypatch.setattr(transfers, "MAX_DOWNLOAD_BYTES", 100_000)
    farm.edit_artifacts = replace
    assert len(measure()) == 2
    assert reason in caplog.text


def test_a_download_stops_at_the_limit(measure, monkeypatch):
    monkeypatch.setattr(transfers, "MAX_DOWNLOAD_BYTES", 100)
    with pytest.raises(DeviceError, match="larger than the limit"):
        measure()


def test_a_passed_job_with_no_measurements_is_a_failure(farm, measure):
    farm.edit_artifacts = lambda files: {}
    with pytest.raises(DeviceError, match="PASSED with measurements for 0 of its 2 laps"):
        measure()
    assert len(farm.runs) == 1
