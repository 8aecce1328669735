import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from coldlap import api
from coldlap.export import cache
from coldlap.lab.lab import Lab
from coldlap.lab.plan import plan
from coldlap.measure.benchmark import measure
from coldlap.measure.programs import export
from coldlap.system.files import sha256_of


@pytest.fixture(scope="session")
def programs(_exporting_home):
    """The folder of what `programs.py` writes, which all test processes share."""
    script = Path(__file__).with_name("programs.py")
    folder = _exporting_home.path / f"given-{sha256_of(script)[:12]}"
    with FileLock(f"{folder}.lock"):
        if not (folder / "code.pt").exists():
            folder.mkdir(exist_ok=True)
            subprocess.run([sys.executable, script], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture
def planned(lab, home, programs):
    """`planned("methods.pte", method="image")` gives the jobs of that request."""

    def jobs(name, resolve=False, **options):
        model = programs / name if name.endswith("pte") else name
        return plan(Lab(lab), home, api.request(model, **options), resolve=resolve).jobs

    return jobs


@pytest.fixture
def ready(planned, home, _exporting_home):
    """As `planned`, with the program of each job. Each program is checked once."""

    def jobs_and_programs(name, **options):
        for job in planned(name, resolve=True, laps=1, **options):
            program = export(_exporting_home, job.export)
            target = cache.folder_of(home, program.key)
            shutil.copytree(program.path.parent, target, dirs_exist_ok=True)
            yield job, cache.find(home, program.key)

    return lambda name, **options: list(jobs_and_programs(name, **options))


@pytest.fixture(params=["python", "native"])
def measured(request, ready, home):
    """As `planned`, but gives results: once with each of coldlap's own runners."""

    def on_runner(job):
        if request.param == "python":
            return job
        build = request.getfixturevalue("native_build")(platform.machine())
        return job.but(runner="native", build=build)

    return lambda name, **options: [
        measure(home, on_runner(job), program) for job, program in ready(name, **options)
    ]
