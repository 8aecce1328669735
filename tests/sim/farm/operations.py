"""The API's operations, each a function of the farm and the request."""

import json
import time
import uuid
import zipfile

from tests.sim.farm.catalog import ACCOUNT, arn
from tests.sim.farm.host import read_spec
from tests.sim.farm.model import Refusal
from tests.sim.farm.run import Run

PAGE = 2
SUFFIXES = {"ANDROID_APP": ".apk", "IOS_APP": ".ipa", "SPEC": ".yml"}


def page(key, items, request):
    start = int(request.get("nextToken", "page-0").removeprefix("page-"))
    more = {"nextToken": f"page-{start + PAGE}"} if start + PAGE < len(items) else {}
    return {key: items[start : start + PAGE], **more}


def found(items, wanted):
    for item in items:
        if (item["arn"] if isinstance(item, dict) else item.arn) == wanted:
            return item
    raise Refusal("NotFoundException", f"{wanted} was not found.")


def list_projects(farm, request):
    return page("projects", farm.projects, request)


def list_devices(farm, request):
    return page("devices", farm.phones, request)


def list_device_instances(farm, request):
    return page("deviceInstances", farm.units, request)


def list_device_pools(farm, request):
    found(farm.projects, request["arn"])
    return page("devicePools", farm.device_pools, request)


def get_account_settings(farm, request):
    return {"accountSettings": {"awsAccountNumber": ACCOUNT, **farm.account_settings}}


def get_device_pool_compatibility(farm, request):
    phones = {phone["arn"]: phone for phone, _ in _pool_members(farm, request["devicePoolArn"])}
    return {"compatibleDevices": [{"device": each, "compatible": True} for each in phones.values()]}


def create_upload(farm, request):
    found(farm.projects, request["projectArn"])
    name, kind = request["name"], request["type"]
    suffix = next((end for key, end in SUFFIXES.items() if kind.endswith(key)), ".zip")
    if "/" in name or not name.endswith(suffix):
        raise Refusal("ArgumentException", f"The name of a {kind} must end in {suffix}.")
    upload = {"arn": arn("upload", str(uuid.uuid4())), "name": name, "type": kind}
    farm.uploads.append(upload := upload | {"created": time.time(), "status": "INITIALIZED"})
    return {"upload": upload | {"url": farm.presign("PUT", upload)}}


def get_upload(farm, request):
    upload = found(farm.uploads, request["arn"])
    answer = dict(upload)
    if upload["status"] == "PROCESSING":
        path = farm.upload_files[upload["arn"]]
        try:
            read_spec(path) if upload["type"].endswith("SPEC") else zipfile.ZipFile(path).close()
            upload["status"] = "SUCCEEDED"
        except (ValueError, KeyError, zipfile.BadZipFile) as error:
            upload.update(status="FAILED", metadata=json.dumps({"errorMessage": str(error)}))
    return {"upload": answer}


def list_uploads(farm, request):
    kind = request.get("type")
    return page("uploads", [each for each in farm.uploads if kind in (None, each["type"])], request)


def schedule_run(farm, request):
    found(farm.projects, request["projectArn"])
    test, targets = request["test"], _targets(farm, request)
    needs = {f"{test['type']}_TEST_PACKAGE": test.get("testPackageArn")}
    needs[f"{test['type']}_TEST_SPEC"] = test.get("testSpecArn")
    if "WEB" not in test["type"] or "appArn" in request:
        needs[f"{targets[0][0]['platform']}_APP"] = request.get("appArn")
    if data := request.get("configuration", {}).get("extraDataPackageArn"):
        needs["EXTERNAL_DATA"] = data
    ready = {each["arn"]: each["type"] for each in farm.uploads if each["status"] == "SUCCEEDED"}
    if any(ready.get(upload) != kind for kind, upload in needs.items()):
        raise Refusal("ArgumentException", "Missing or unprocessed resources.")
    timeout = request.get("executionConfiguration", {}).get("jobTimeoutMinutes", 150)
    if not 5 <= timeout <= farm.account_settings["maxJobTimeoutMinutes"]:
        raise Refusal("ArgumentException", "The job timeout is out of range.")
    farm.runs.append(run := Run(farm, request, targets))
    return {"run": run.answer()}


def get_run(farm, request):
    (run := found(farm.runs, request["arn"])).polls += 1
    return {"run": run.answer()}


def list_runs(farm, request):
    return page("runs", [run.answer() for run in reversed(farm.runs)], request)


def stop_run(farm, request):
    (run := found(farm.runs, request["arn"])).stop()
    return {"run": run.answer()}


def list_jobs(farm, request):
    return page("jobs", found(farm.runs, request["arn"]).jobs, request)


def list_artifacts(farm, request):
    files = next(
        (run.files[request["arn"]] for run in farm.runs if request["arn"] in run.files), {}
    )
    others = [("RAW_FILE", None), ("DEVICE_LOG", None), ("RAW_FILE", None)]
    artifacts = [
        {"arn": arn("artifact", f"{at:05}"), "type": kind, "url": farm.presign("GET", path)}
        for at, (kind, path) in enumerate([*others, *files.items()])
    ]
    return page("artifacts", artifacts if request["type"] == "FILE" else [], request)


def _matching(farm, rules):
    """Each phone that meets the rules, with a unit of it that does if it is private."""
    for phone in farm.phones:
        for unit in [each for each in farm.units if each["deviceArn"] == phone["arn"]] or [{}]:
            has = {
                "ARN": [phone["arn"]],
                "PLATFORM": [phone["platform"]],
                "INSTANCE_ARN": [unit.get("arn")],
                "INSTANCE_LABELS": unit.get("labels", []),
            }
            if all(set(has[attribute]) & set(values) for attribute, values in rules):
                yield phone, unit
                break


def _pool_members(farm, pool):
    rules = [
        (r["attribute"], json.loads(r["value"])) for r in found(farm.device_pools, pool)["rules"]
    ]
    return list(_matching(farm, [(key, v if isinstance(v, list) else [v]) for key, v in rules]))


def _targets(farm, request):
    selection = request.get("deviceSelectionConfiguration")
    if bool(selection) == ("devicePoolArn" in request):
        raise Refusal("ArgumentException", "Give a device pool or a device selection.")
    if not selection:
        return _pool_members(farm, request["devicePoolArn"])
    rules = [(each["attribute"], each["values"]) for each in selection["filters"]]
    if targets := list(_matching(farm, rules))[: selection["maxDevices"]]:
        return targets
    raise Refusal("ArgumentException", "No device matches the filters.")
