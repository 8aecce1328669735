"""Three machines that share PostgreSQL and S3, with simulated phones, a board and Device Farm."""

import json
import os
import platform
import shutil
import uuid
from contextlib import closing

from benchmarks.soak.evidence import record_failures
from benchmarks.soak.machines import Disk, Machine
from coldlap.core.request import Request
from coldlap.lab.lab import Lab
from coldlap.lab.plan import exports_of
from coldlap.measure.programs import export
from coldlap.plugins import EXPERIMENTS
from coldlap.runtimes.builds import resolve_build
from coldlap.runtimes.python import installed_release
from coldlap.store.home import Home
from tests.orchestrate.serving import Api, webhook
from tests.sim.board import Sshd
from tests.sim.farm.service import Farm
from tests.sim.phone import Bench, make_runtime
from tests.sim.xcode.mac import Mac, benchmark_build
from tests.support.labs import make_lab
from tests.support.phones import quick
from tests.support.servers import KEYS, S3, Postgres, free_port

DESKS = ("left", "right")
"""Each is a worker, an adb server and a pool of two phones."""
CLOUD, BOARDS, SCHEDULED = "cloud", "boards", "often"

_CLOUD_POOL = {
    "kind": "device_farm",
    "platform": "ios",
    "fleet": "private",
    "select": {"model": "iPhone 15"},
    "cooldown": {"blind_rest_s": 0},
    "budget": {"minutes_per_run": 1e6, "minutes_per_day": 1e6},
    "poll_s": 0.4,
    "sampling": {"trust_within": 1e99, "max_slowdown": 1000},
}


class SoakLab:
    def __init__(self, stack, folder, isolated):
        """All that it starts is ended by `stack`."""
        self.folder, self.isolated = folder, isolated
        self.sshd = stack.enter_context(Sshd(folder / "boards"))
        self.board = self.sshd.add("board1")
        self.files = _make_lab(folder / "lab", self.sshd)
        self.database_disk = stack.enter_context(closing(Disk(folder / "database", isolated)))
        self.postgres = stack.enter_context(closing(Postgres(self.database_disk.path)))
        self.s3 = S3(folder)
        stack.callback(self.s3.stop)
        self.bucket = self.s3.new_bucket()
        self.farm = stack.enter_context(closing(Farm(folder / "farm", self._attach)))
        self.farm.lasts_polls = 15
        hook, self.notified = stack.enter_context(webhook())
        os.environ.update(
            self.farm.environment | {"AWS_ENDPOINT_URL_S3": self.s3.endpoint} | KEYS,
            COLDLAP_LAB=str(self.files.root),
            COLDLAP_HOME=str(folder / "home"),
            COLDLAP_DATABASE_URL=self.postgres.new_database(),
            COLDLAP_PROGRAMS_URL=f"s3://{self.bucket}/programs",
            COLDLAP_PUBLISH_URL=f"s3://{self.bucket}",
            COLDLAP_WEBHOOK_URL=hook,
        )
        self.home = Home.open()
        export(self.home, *exports_of(self.files, Request(models=["tiny"])))
        # The board runs coldlap's own runner. No machine is to compile it while faults strike.
        resolve_build(installed_release(), self.home, architecture=platform.machine())
        record_failures(self.home.db)
        self.benches = [stack.enter_context(Bench(folder / f"bench-{desk}")) for desk in DESKS]
        for desk, bench in zip(DESKS, self.benches, strict=True):
            for serial in (f"{desk}1", f"{desk}2"):
                bench.add(serial, speed=2)
        self._add_machines(stack)

    @property
    def phones(self):
        return [phone for bench in self.benches for phone in bench.phones]

    def _add_machines(self, stack):
        port = free_port()
        self.api = Api(api := f"http://127.0.0.1:{port}/api")
        ports = ["--port", port, "--dashboard-port", free_port()]
        machines = [("first", {}, ["up", *ports, "--pool", f"host,{CLOUD},{BOARDS}"])] + [
            (desk, bench.env | {"PREFECT_API_URL": api}, ["worker", "--pool", desk])
            for desk, bench in zip(DESKS, self.benches, strict=True)
        ]
        self.machines = [
            stack.enter_context(closing(Machine(name, self.folder, env, words, self.isolated)))
            for name, env, words in machines
        ]
        self.first, *self.workers = self.machines

    def _attach(self, phone, unit):
        (mac := Mac(self.folder / "macs" / uuid.uuid4().hex, on_a_desk=False)).plug(unit["udid"])
        return {"PATH": mac.path, "DEVICEFARM_DEVICE_UDID": unit["udid"]}


def _make_lab(root, sshd):
    make_lab(root)
    make_runtime(root / "runtimes/android")
    make_runtime(root / "runtimes/slower", slowdown=1.5)
    benchmark_build(root / "runtimes/ios")
    shutil.rmtree(root / "deployments")
    (root / "deployments").mkdir()
    desk = quick({"poll_s": 0.5}, absent_timeout_s=20, health={"set_aside_s": 5})
    board = sshd.pool(root=True, clocks="locked", threads=1, lap_s=0.2, keep_free_mb=0)
    board |= {key: desk[key] for key in ("sampling", "absent_timeout_s", "health")}
    files = {
        f"devices/{BOARDS}": board,
        **{f"devices/{name}": desk for name in DESKS},
        f"devices/{CLOUD}": _CLOUD_POOL,
        **{f"deployments/on_demand_{name}": {"flow": name} for name in EXPERIMENTS},
        "runtimes/slower": {"folder": "runtimes/slower"},
        f"deployments/{SCHEDULED}": {
            "schedule": {"every": "2min"},
            "parameters": {"models": ["tiny"], "pools": [*DESKS, CLOUD], "laps": 2},
        },
    }
    for name, content in files.items():
        (root / f"{name}.yaml").write_text(json.dumps(content))
    return Lab(root)
