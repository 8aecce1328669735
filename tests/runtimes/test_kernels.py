"""ExecuTorch's language kernels, from the real wheels and from libraries that cannot load."""

import json
import platform
import shutil
import subprocess
import zipfile

import pytest

from coldlap.core.job import Workload
from coldlap.core.runtime import RuntimeSpec
from coldlap.pools.shell.batch import lap_files
from coldlap.runners.native import KERNELS, KERNELS_FOLDER
from coldlap.runtimes.builds import resolve_build
from coldlap.runtimes.contents import NO_KERNELS_FILE
from coldlap.runtimes.python import installed_release
from coldlap.runtimes.sdk import KERNELS_IN_WHEEL, add_kernels, compiler_for
from coldlap.runtimes.wheels import wheel_of
from tests.support.cli import coldlap_here
from tests.support.labs import FEW_TOKENS

HERE = platform.machine()


def run(*arguments):
    outcome = coldlap_here("run", *arguments, *FEW_TOKENS, "--laps", 1, "--json")
    return outcome.json["results"]


@pytest.fixture
def board(sshd, lab, native_build):
    native_build(HERE)
    sshd.add(real=True)
    (lab / "devices/board.yaml").write_text(json.dumps(sshd.pool(lap_s=0, iterations=2, warmup=1)))


@pytest.mark.parametrize("release", ["1.5.1", "1.6.0"])
def test_both_llamas_run_as_arm_code_and_agree_with_the_host(exported, bench, lab, home, release):
    resolve_build(RuntimeSpec(name=release, release=release), home)
    exported("llama-spinquant"), exported("llama-qlora")
    bench.add(cpu="cortex-a76")
    (lab / "devices/adb.yaml").write_text("kind: adb\nlap_s: 0")
    results = run("llama-spinquant,llama-qlora", "--pool", "adb", "--runtime", release)
    assert [(each["status"], each["load_mode"]) for each in results] == [("measured", "mmap")] * 2
    assert all(each["output"]["sqnr_db"] > 60 for each in results)


def test_only_a_program_that_calls_the_kernels_is_given_them(exported, native_build):
    def files(model):
        workload = Workload(
            program=exported(model), build=native_build("aarch64"), runner="native", params={}
        )
        return set(lap_files(workload).runtime)

    assert {KERNELS, "libtorch_cpu.so"} <= files("llama-qlora") - files("tiny")


def test_a_mapped_program_takes_less_memory_than_one_that_is_read(exported, board):
    exported("llama-spinquant")
    read, mapped = run("llama-spinquant", "--pool", "board", "--set", "load_mode=file,mmap")
    assert (read["params"]["load_mode"], "load_mode" in mapped["params"]) == ("file", False)
    # The table of embeddings has 8 MB, and a few of its rows are used.
    peaks_mb = [each["metrics"]["peak_memory_mb"]["median"] for each in (read, mapped)]
    assert peaks_mb[0] > peaks_mb[1]


def test_a_wheel_without_the_kernels_skips_the_llama_and_measures_the_rest(exported, board, lab):
    exported("tiny")
    wheel = wheel_of(installed_release(), HERE)
    with zipfile.ZipFile(wheel) as real, zipfile.ZipFile(lab / "bare.whl", "w") as bare:
        for name in real.namelist():
            if name.startswith(("executorch/include/", "executorch/lib/", "executorch/version")):
                # With no date in it, the wheel is the same each time, and is compiled once.
                bare.writestr(zipfile.ZipInfo(name), real.read(name))
    (lab / "runtimes/bare.yaml").write_text("wheel: bare.whl")
    tiny, llama = run("tiny,llama-qlora", "--pool", "board", "--runtime", "bare")
    assert (tiny["status"], llama["status"]) == ("measured", "skipped")
    assert "lacks llama::custom_sdpa" in llama["reasons"][0]
    assert "library of language kernels is missing" in llama["reasons"][0]


@pytest.mark.parametrize(
    ("code", "why"),
    [
        ("namespace torch { int newer(); } int x = torch::newer();", "needs torch::newer"),
        ("namespace c10 { int newer(); } int x = c10::newer();", "was killed by SIGABRT"),
        (None, "is damaged"),
    ],
)
def test_a_library_that_cannot_load_leaves_the_reason(native_build, tmp_path, code, why):
    build = shutil.copytree(native_build(HERE).path, tmp_path / "build")
    stand_ins = shutil.move(build / KERNELS_FOLDER, tmp_path / "torch")
    gxx, library = compiler_for(HERE, None), tmp_path / "sdk" / KERNELS_IN_WHEEL
    library.parent.mkdir(parents=True)
    library.write_text("cut short")
    if code:
        link = ["-Wl,--no-as-needed", "-L", stand_ins, "-lc10"]
        command = [gxx, "-shared", "-fPIC", "-o", library, *link, "-x", "c++", "-"]
        subprocess.run(command, input=code, text=True, check=True)
    add_kernels(tmp_path / "sdk", gxx, HERE, build)
    assert why in (build / NO_KERNELS_FILE).read_text()
    assert not (build / KERNELS_FOLDER).exists()
