"""The simulated account: a project, public phones, private units and device pools."""

import json

ACCOUNT = "111122223333"
PROJECT_ID = "5e5e5e5e-0000-4000-8000-000000000001"


def arn(kind, *path):
    if kind in ("device", "deviceinstance"):
        return f"arn:aws:devicefarm:us-west-2::{kind}:{path[0]}"
    return f"arn:aws:devicefarm:us-west-2:{ACCOUNT}:{kind}:{'/'.join((PROJECT_ID, *path))}"


def phone(key, maker, model, os, fleet="PUBLIC", kind="PHYSICAL"):
    return {
        "arn": arn("device", key),
        "name": model if model.startswith(maker) else f"{maker} {model}",
        "manufacturer": maker,
        "model": model,
        "platform": "IOS" if maker == "Apple" else "ANDROID",
        "os": os,
        "type": kind,
        "fleetType": fleet,
        "availability": "HIGHLY_AVAILABLE",
        "memory": 128_000_000_000,
    }


def unit(key, device, *labels):
    return {
        "arn": arn("deviceinstance", key),
        "deviceArn": arn("device", device),
        "udid": key,
        "labels": list(labels),
        "status": "AVAILABLE",
    }


def device_pool(name, attribute, operator, value):
    rule = {"attribute": attribute, "operator": operator, "value": json.dumps(value)}
    return {"arn": arn("devicepool", name), "name": name, "type": "PRIVATE", "rules": [rule]}


def projects():
    return [{"arn": arn("project"), "name": "benchmarks"}]


def phones():
    return [
        phone("S24", "Samsung", "Galaxy S24", "14"),
        phone("PIXEL8-14", "Google", "Google Pixel 8", "14"),
        phone("PIXEL8-15", "Google", "Google Pixel 8", "15"),
        phone("PIXEL8-EMULATOR", "Google", "Google Pixel 8", "16", kind="VIRTUAL"),
        phone("PIXEL3", "Google", "Google Pixel 3", "12"),
        phone("PIXEL3-OURS", "Google", "Google Pixel 3", "12", "PRIVATE"),
        phone("IPHONE15", "Apple", "iPhone 15", "18.0"),
        phone("IPHONE15PLUS", "Apple", "iPhone 15 Plus", "17.4.1"),
        phone("IPHONE15-OURS", "Apple", "iPhone 15", "18.0", "PRIVATE"),
    ]


def units():
    return [
        unit("FARM3A", "PIXEL3-OURS", "left"),
        unit("FARM3B", "PIXEL3-OURS", "right"),
        unit("00008120-00000000000000FA", "IPHONE15-OURS"),
    ]


def device_pools():
    return [
        device_pool("pixels", "ARN", "IN", [arn("device", f"PIXEL8-{os}") for os in (14, 15)]),
        device_pool("androids", "PLATFORM", "EQUALS", "ANDROID"),
        device_pool("second", "INSTANCE_ARN", "IN", [arn("deviceinstance", "FARM3B")]),
        device_pool("labelled", "INSTANCE_LABELS", "CONTAINS", "left"),
        device_pool("Top Devices", "ARN", "IN", [arn("device", "S24")])
        | {"arn": "arn:aws:devicefarm:us-west-2::devicepool:082d10e5", "type": "CURATED"},
    ]
