"""The inside of a simulated phone: heat, clocks, battery, properties and services."""

import random
import time
from pathlib import Path

from tests.sim.phone.sysfs import CLUSTERS, Bus, Files, Policy
from tests.sim.phone.thermal import Body, ThermalModel

_AT_FIRST = {
    "vendor.powerhal.init": "1",
    "init.svc.vendor.perfd": "running",
    "init.svc.vendor.thermal-engine": "running",
    "init.svc.vendor.power-hal-aidl": "running",
}


class Hardware:
    """Its thermal time runs `speed` times as fast as real time."""

    def __init__(self, folder: Path, serial: str, model: ThermalModel, speed: float, room_c: float):
        self.speed = speed
        self.rng = random.Random(serial)
        self.body = Body(model, room_c, self.rng)
        self.files = Files(folder)
        self.policies = {name: Policy(self.files, name) for name in CLUSTERS}
        self.bus = Bus(self.files)
        self.big = self.policies["policy4"]
        self.properties = {
            "ro.coldlap.simulated": "1",
            "ro.serialno": serial,
            "ro.product.manufacturer": "Google",
            "ro.product.model": "Pixel 3",
            "ro.product.device": "blueline",
            "ro.product.cpu.abi": "arm64-v8a",
            "ro.board.platform": "sdm845",
            "ro.build.version.release": "12",
            "ro.build.version.sdk": "31",
            "ro.build.fingerprint": "coldlap/simulated/blueline:12/1/1:userdebug/test-keys",
            **_AT_FIRST,
        }
        self.fixed_performance = False
        self.heeds_fixed_performance = False
        """A Pixel 3 accepts the mode and does nothing. A Pixel 6 to 9 pins its cores at the top."""
        self.battery_saver = self.screen_on = False
        self.standing_cap = 1.0
        """The share of their top frequency that a power mode allows the cores."""
        self.just_worked = False
        """Until the next look at its sensors it does not cool, however slow this machine is."""
        self._at = time.monotonic()
        self.files.show("proc/meminfo", "MemTotal:  3665452 kB\nMemAvailable:  1800000 kB")
        self.files.show("proc/loadavg", "0.42 0.40 0.38 1/1500 9000")
        self.files.show("sys/class/thermal/thermal_zone0/type", "cpu0-gold-usr")
        self.settle()

    @property
    def ceiling(self):
        """The cap that cpufreq shows."""
        guarded = self.properties["init.svc.vendor.thermal-engine"] == "running"
        return self.body.ceiling if self.body.model.visible and guarded else 1.0

    @property
    def allowed(self):
        return min(self.ceiling, self.standing_cap, 0.6 if self.battery_saver else 1)

    def settle(self):
        """Catches up with real time, and with what was written to sysfs."""
        idle_s = max(time.monotonic() - self._at, 0)
        self._at += idle_s
        idle_s *= 0 if self.just_worked else self.speed
        self.body.advance(idle_s)
        for policy in self.policies.values():
            policy.seconds[policy.khz(self.ceiling, busy=False)] += idle_s
            policy.read()
            policy.pinned = self.fixed_performance and self.heeds_fixed_performance
            policy.show(self.allowed)
        self.bus.settle()
        self.files.show("sys/class/thermal/thermal_zone0/temp", round(self.body.die_c) * 1000)

    def work(self, work_s, load, worked_s=1):
        """Runs ahead of real time. Gives the seconds taken, and how many were throttled.

        `worked_s` is the work that the process has done before.
        """
        cap, took_s, throttled_s = min(self.standing_cap, 0.6 if self.battery_saver else 1), 0, 0
        while work_s > 1e-9:
            # schedutil asks for 1.25 times the load, which halves its gap to 1 every 32 ms of work.
            wanted = 1.25 * (1 - 0.5 ** (worked_s / 0.032))
            step_s = min(work_s, 0.002) if wanted < 1 else work_s
            share = self.big.khz(cap, busy=min(wanted, 1)) / self.big.top_khz
            took, throttled = self.body.work(step_s, share, load)
            took_s, throttled_s = took_s + took, throttled_s + throttled
            work_s, worked_s = work_s - step_s, worked_s + step_s
        for policy in self.policies.values():
            policy.seconds[policy.khz(1.0, busy=True)] += took_s - throttled_s
            policy.seconds[policy.khz(self.ceiling, busy=True)] += throttled_s
        self._at += took_s / self.speed
        self.just_worked = True
        return took_s, throttled_s

    def changes(self):
        """All in which it differs from a phone that was never touched."""
        self.settle()
        changed = {
            f"{name}/{file}": value
            for name, policy in self.policies.items()
            for file, value in policy.asked.items()
            if value != policy.defaults[file]
        }
        changed |= {f"bus/{file}": value for file, value in self.bus.changes().items()}
        changed |= {
            name: self.properties[name]
            for name, value in _AT_FIRST.items()
            if self.properties[name] != value
        }
        return changed | ({"fixed performance": "on"} if self.fixed_performance else {})
