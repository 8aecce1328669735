"""The simulated phones behind the simulated farm."""

from ruamel.yaml import YAML

from tests.sim.phone import make_runtime
from tests.sim.phone.bench import shorten_laps
from tests.sim.xcode.mac import Mac, benchmark_build


def fit_out(lab, cpu=None):
    """Gives a lab simulated runtimes, and takes the long waits out of its farm and iPhone pools."""
    if cpu:
        shorten_laps(lab / "devices")
    else:
        make_runtime(lab / "runtimes" / "android")
    benchmark_build(lab / "runtimes" / "ios")
    yaml = YAML()
    for file in (lab / "devices").glob("*.yaml"):
        pool = yaml.load(file)
        if pool["kind"] in ("device_farm", "iphone"):
            pool.setdefault("cooldown", {}).update(min_rest_s=0, blind_rest_s=0, poll_s=0.1)
            pool.update({"poll_s": 0.1} if pool["kind"] == "device_farm" else {})
            pool.setdefault("sampling", {}).update(trust_within=1e99, max_slowdown=1000)
            yaml.dump(pool, file)


class Racks:
    """Plugs in a phone when a job first lands on it."""

    def __init__(self, folder, bench, cpu=None):
        self.mac, self._bench = Mac(folder / "mac", on_a_desk=False), bench
        self.androids, self.cpu = {}, cpu

    def android(self, serial, **options):
        if serial not in self.androids:
            self.androids[serial] = self._bench.add(serial, **{"cpu": self.cpu} | options)
        return self.androids[serial]

    def attach(self, phone, unit):
        serial = unit.get("udid", "PUBLIC")
        if phone["platform"] == "IOS":
            self.mac.plug(serial, model=phone["model"], os=phone["os"])
            return {"PATH": self.mac.path, "DEVICEFARM_DEVICE_UDID": serial}
        android = self.android(serial, root="aosp" if unit else None)
        return {**self._bench.env, "DEVICEFARM_DEVICE_UDID": android.address}
