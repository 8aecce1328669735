"""Everything that the manual's commands name. Each model's program is the tiny one."""

import shutil
import subprocess

from ruamel.yaml import YAML

from coldlap.core.change import Change, Span
from coldlap.core.request import Request
from coldlap.export import cache
from coldlap.lab.lab import Lab
from coldlap.lab.plan import exports_of, plan
from coldlap.measure.benchmark import measure
from coldlap.store.changes import amend_change
from tests.sim.farm.racks import fit_out
from tests.sim.phone import make_runtime
from tests.support.labs import TINY_FILE, add_stand_in

SERIAL, RESULT, CHANGE = "8AAY0GWYV", "5b0e7c1d9a3f4e62", "3f9c1a2b7d04"
_PROGRAMS = ("mine.pte", "base.pte", "head.pte")
_FILES = {
    "results/june.csv": "model,latency_ms\nmv2,11.5\n",
    "models/resnet18.yaml": TINY_FILE,
    "runtimes/nightly.yaml": "repository: {root}/source\nbuild: cp * $COLDLAP_OUT",
}


def set_up(root, home, tiny):
    """`root` is a lab, and also the folder in which the commands run."""
    fit_out(root)
    _quicken(root)
    for name, text in _FILES.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text.replace("{root}", str(root)))
    _make_repository(root / "source")
    for name in _PROGRAMS:
        shutil.copy(tiny.path, root / name)
    lab, both = Lab(root), ["xnnpack_q8", "xnnpack_fp32"]
    for request in (
        Request(models=["mv3", "resnet18"], configs=both),
        Request(models=["dlrm"], params={"batch": [1, 128]}),
        Request(models=[str(root / name) for name in _PROGRAMS]),
    ):
        for order in exports_of(lab, request):
            _stock(home, order, tiny)
    _plant_a_change(lab, home, tiny)


def _quicken(root):
    """Two short laps a job, and no schedule that could fall due."""
    yaml = YAML()
    for file in (root / "devices").glob("*.yaml"):
        pool = yaml.load(file) | {
            "sampling": {"min_laps": 2, "max_laps": 2, "trust_within": 1e99, "max_slowdown": 1000}
        }
        short = {"iterations": 3, "warmup": 1, "lap_s": 0} if pool["kind"] == "adb" else {}
        yaml.dump(dict(pool) | short, file)
    for file in (root / "deployments").iterdir():
        if "schedule:" in file.read_text():
            file.unlink()


def _make_repository(folder):
    git = ["git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.org"]
    for tag, slowdown in (("v1.4.0", 1), ("v1.5.0", 1.5)):
        make_runtime(folder, slowdown)
        for words in (["init", "-b", "main"], ["add", "."], ["commit", "-m", tag], ["tag", tag]):
            subprocess.run([*git, *words], check=True, capture_output=True)


def _stock(home, order, program):
    with cache.scratch(home) as folder:
        shutil.copytree(program.path.parent, folder, dirs_exist_ok=True)
        named = {"model": order.model.name, "config": order.config, "weights": order.weights}
        add_stand_in(home, order, program.but(**named), folder)


def _plant_a_change(lab, home, program):
    results = []
    for name, slowdown in ((RESULT, 1), ("later", 1.5)):
        make_runtime(lab.root / "runtimes/android", slowdown)
        (job,) = plan(lab, home, Request(models=["tiny"], pools=["adb"])).jobs
        results.append(measure(home, job.but(id=name), program))
    old, new = results
    times = {"old_at": old.ended_at.timestamp(), "new_at": new.ended_at.timestamp()}
    change = Change(
        id=CHANGE,
        series=new.series,
        title=new.title,
        pool="adb",
        metric="latency_ms",
        ratio=1.5,
        index=1,
        result=new.id,
        at=new.ended_at,
        span=Span(old=old.id, new=new.id, **times),
    )
    amend_change(home.db, change, lambda fresh: fresh)
