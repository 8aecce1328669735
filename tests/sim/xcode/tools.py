"""xcodebuild, xcrun devicectl, codesign and pymobiledevice3. Run as: tools.py STATE TOOL ARG..."""

import json
import plistlib
import random
import re
import shutil
import signal
import sys
from pathlib import Path

from printing import case_lines

CLOCK, PEAK = "Clock Monotonic Time, s", "Memory Peak Physical, kB"


def after(flag):
    return sys.argv[sys.argv.index(flag) + 1]


def next_of(script):
    """The next of a phone's cued values. The last one stays."""
    return script.pop(0) if len(script) > 1 else script[0]


def seal_of(app):
    return str(sorted(str(path.relative_to(app)) for path in app.rglob("*") if path.name != "seal"))


def codesign(state):
    if after("--sign") not in state["identities"]:
        sys.exit(f"{after('--sign')}: no identity found")
    app = Path(sys.argv[-1])
    (app / "seal").write_text(seal_of(app))


def pymobiledevice3(state):
    celsius = next_of(state["phones"][after("--udid")]["battery_c"])
    reading = {"CurrentCapacity": 93, "IsCharging": True, "VirtualTemperature": 9900}
    if celsius is not None:
        reading["Temperature"] = round(celsius * 100)
    print(json.dumps(reading, sort_keys=True, indent=4))


def xcrun(state):
    described = older_groups if state["xcode"] < 27 else properties
    devices = {udid: described(udid, phone) for udid, phone in state["phones"].items()}
    result = (
        {"devices": list(devices.values())} if "list" in sys.argv else devices[after("--device")]
    )
    Path(after("--json-output")).write_text(json.dumps({"result": result}, indent=2))


def older_groups(udid, phone):
    return {
        "connectionProperties": {"pairingState": "paired", "tunnelState": phone["tunnel"]},
        "deviceProperties": {
            "developerModeStatus": phone["developer_mode"],
            "osVersionNumber": phone["os"],
            "osBuildUpdate": "22A3354",
        },
        "hardwareProperties": {
            "marketingName": phone["model"],
            "platform": "iOS",
            "productType": "iPhone15,4",
            "reality": phone.get("reality", "physical"),
            "serialNumber": "SIMULATED",
            "udid": udid,
        },
    }


def properties(udid, phone):
    """JSON version 5, as it will be once the deprecated groups are gone."""
    groups = {
        "connection": {"pairingState": "paired", "state": phone["tunnel"]},
        "hardware": older_groups(udid, phone)["hardwareProperties"],
        "software": {
            "osVersionNumber": {"stringValue": phone["os"]},
            "osBuildVersions": {"buildVersion": {"name": "22A3354"}},
        },
        "state": {"developerModeStatus": {phone["developer_mode"]: {}}},
    }
    return {"properties": groups}


def xcodebuild(state):
    if "-version" in sys.argv:
        print("Xcode 26.0\nBuild version 17A324")
        return
    phone = state["phones"].get(after("-destination").removeprefix("id="))
    cue = next_of(phone["launches"]) if phone else "unplugged"
    if cue == "unplugged":
        print("xcodebuild: error: Unable to find a destination matching the provided specifier")
        sys.exit(70)
    plan = Path(after("-xctestrun"))
    tests = plistlib.loads(plan.read_bytes())["Tests"]
    app = Path(tests["TestHostPath"].replace("__TESTROOT__", str(plan.parent)))
    bundle = Path(tests["TestBundlePath"].replace("__TESTHOST__", str(app)))
    if bundle.name != "Tests.xctest" and not state.get("signs_added_bundles", True):
        print(f"error: The bundle {bundle.name} could not be loaded: missing code signature.")
        sys.exit(65)
    speed = float((bundle / "Tests").read_text())
    seal = app / "seal"
    if state["checks_seal"] and not (seal.exists() and seal.read_text() == seal_of(app)):
        print("error: Unable to install Benchmark: The code signature is invalid.")
        sys.exit(65)
    state["launched"].append(sorted(path.name for path in (app / "aatp/data").iterdir()))
    if keep := state.get("keep_app_in"):
        shutil.copytree(app, keep, dirs_exist_ok=True)
    save(state)
    print("xcodebuild[1:2]  DVTDevice: Error locating DeviceSupport directory: nilError")
    failed = False
    for suite, method, files, measurements in () if cue == "empty" else tests_of(app, speed):
        name = re.sub(r"[.,-]", "_", f"test_{method}_{files}_iOS_{phone['os']}_iPhone15,4")
        outcome = {f"{method} fails": "failed", f"{method} hangs": None}.get(cue, "passed")
        print(*case_lines(suite, name, measurements, outcome), sep="\n", flush=True)
        failed |= outcome == "failed"
        if outcome is None:
            signal.pause()
    print(f"** TEST EXECUTE {'FAILED' if failed else 'SUCCEEDED'} **")
    sys.exit(65 if failed else 0)


def tests_of(app, speed):
    """As the Benchmark app finds them: from the names of the files that it was given."""

    def around(value, count):
        return [value * random.uniform(0.995, 1.005) for _ in range(count)]

    names = sorted(path.name for path in (app / "aatp/data").iterdir())
    tokenizers = {"tokenizer.bin", "tokenizer.model", "tokenizer.json"}.intersection(names)
    for model in (name for name in names if name.endswith(".pte")):
        forward = {PEAK: around(60_000, 20), CLOCK: around(0.00125 / speed, 20)}
        yield "GenericTests", "forward", model, forward
        yield "GenericTests", "load", model, {CLOCK: around(0.02, 5), PEAK: around(50_000, 5)}
        for tokenizer in tokenizers if "llm" in model.lower() else ():
            rates = {"Tokens Per Second, t/s": around(40 * speed, 5)}
            times = {CLOCK: around(1.15 / speed, 5), PEAK: around(900_000, 5)}
            yield "LLMTests", "generate", f"{model}_{tokenizer}", rates | times


def save(state):
    scratch = Path(sys.argv[1]).with_suffix(f".{random.random()}")
    scratch.write_text(json.dumps(state))
    scratch.replace(sys.argv[1])


if __name__ == "__main__":
    before = Path(sys.argv[1]).read_text()
    state = json.loads(before)
    try:
        {tool.__name__: tool for tool in (codesign, pymobiledevice3, xcrun, xcodebuild)}[
            sys.argv[2]
        ](state)
    finally:
        if json.dumps(state) != before:
            save(state)
