"""The C++ runner, built by its CMake file and run under the address and UB sanitizers."""

import os
import platform
import shutil
import subprocess
from dataclasses import replace
from importlib.metadata import distribution

import numpy as np
import pytest

from coldlap.core.base import digest
from coldlap.core.errors import ProgramError
from coldlap.runners.base import runner_named
from coldlap.runners.etdump import instruction_names, iterations_in
from coldlap.runners.native import EXECUTABLE, SOURCES
from coldlap.runners.order import Order
from coldlap.runners.values import Tensor, decode, encode
from coldlap.runtimes.cache import BuildCache, downloads_folder, locked
from coldlap.system.files import sha256_of
from tests.support.programs import require

RUNNER = runner_named("native")
FLAGS = "-Wall -Wextra -Wconversion -Werror -fsanitize=address,undefined -fno-sanitize-recover=all"


@pytest.fixture(scope="module")
def executable(tmp_path_factory):
    """Built once for each state of the sources, the tools and ExecuTorch, and kept."""
    cmake, gxx = require("cmake", "pip install cmake"), require("g++", "apt-get install g++")
    require("make", "apt-get install make")
    executorch = distribution("executorch")
    settings = {
        "executorch_DIR": executorch.locate_file("executorch/share/cmake"),
        "CMAKE_CXX_COMPILER": gxx,
        "CMAKE_CXX_FLAGS": FLAGS,
        "CMAKE_BUILD_TYPE": "None",
    }
    defined = [f"-D{name}={value}" for name, value in settings.items()]

    def build(out):
        folder = tmp_path_factory.mktemp("cmake")
        subprocess.run([cmake, "-S", SOURCES, "-B", folder, *defined], check=True)
        subprocess.run([cmake, "--build", folder], check=True)
        shutil.copy(folder / EXECUTABLE, out)

    sources = {path.name: sha256_of(path) for path in SOURCES.iterdir() if path.is_file()}
    tools = [subprocess.check_output([tool, "--version"], text=True) for tool in (cmake, gxx)]
    recipe = digest(sources, tools, defined, executorch.version)
    cache = BuildCache(downloads_folder() / "sanitized", sha256_of)
    with locked(cache.path / f"{recipe}.lock"):
        return cache.keep_once(recipe, build) / EXECUTABLE


@pytest.fixture
def start(executable):
    def started(order):
        # The leak checker needs ptrace, which containers often forbid.
        env = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen([executable, *order.flags()], env=env, **output)

    return started


@pytest.fixture
def lap(start):
    return lambda order: finished(start(order), order)


def finished(process, order):
    output = process.communicate(timeout=300)[0]
    assert "Sanitizer" not in output, output
    assert "runtime error" not in output, output
    assert process.returncode == ('"error"' in output), output
    return RUNNER.read(output, order)


def floats(path):
    return np.frombuffer(decode(path.read_bytes())[0].data, np.float32)


def test_a_lap_reports_each_iteration_with_its_load_time_and_memory(lap, sums):
    timings = lap(Order(str(sums().path), threads=2, warmup=2, iterations=5))
    assert (len(timings.warmup_ms), len(timings.samples_ms), timings.notes) == (2, 5, ())
    assert timings.values.keys() == {"load_ms", "first_inference_ms", "peak_memory_mb"}
    assert timings.values["first_inference_ms"] == timings.warmup_ms[0]


def test_a_program_that_leaves_its_memory_to_the_runner_gives_the_same_output(lap, sums, tmp_path):
    for config in ("xnnpack_fp32", "unplanned"):
        program = sums(config)
        inputs, outputs = str(program.sample_inputs), str(tmp_path / config)
        lap(Order(str(program.path), inputs=inputs, outputs=outputs, iterations=2))
    expected = floats(tmp_path / "xnnpack_fp32")
    assert expected.std() > 0
    assert floats(tmp_path / "unplanned") == pytest.approx(expected, rel=1e-3, abs=1e-3)


def test_the_etdump_holds_the_timed_iterations_and_no_warm_up(lap, sums, tmp_path):
    path = sums().path
    lap(Order(str(path), warmup=3, iterations=2, etdump=str(tmp_path / "dump")))
    traced = iterations_in((tmp_path / "dump").read_bytes(), instruction_names(path, "forward"))
    assert [each.delegate_calls for each in traced] == [2, 2]


def test_a_language_model_gives_its_prefill_and_decode_rates(lap, exported):
    program = exported("llama-bf16", "xnnpack_8da4w_basic")
    order = Order(str(program.path), prompt_tokens=5, new_tokens=3, iterations=2)
    timings = lap(order)
    assert {"prefill_tokens_per_s", "decode_tokens_per_s"} < timings.values.keys()
    assert timings.values["first_token_ms"] < max(timings.samples_ms)
    with pytest.raises(ProgramError, match="do not fit the model's context"):
        lap(replace(order, new_tokens=10**6))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (b"aten::cumsum", b"aten::cumsun", "Missing operator: .* aten::cumsun.out"),
        (b"XnnpackBackend", b"UnknownBackend", "UnknownBackend is not registered"),
    ],
)
def test_what_the_runtime_lacks_is_named(lap, sums, tmp_path, old, new, expected):
    (tmp_path / "other.pte").write_bytes(sums().path.read_bytes().replace(old, new))
    with pytest.raises(ProgramError, match=f"^Loading the program failed: .*{expected}"):
        lap(Order(str(tmp_path / "other.pte")))


RIGHT = Tensor("float32", (1024, 4), bytes(16384))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", "truncated"),
        (b"PK\3\4 a zip", "not a file of values"),
        (encode([RIGHT])[:-1], "truncated"),
        (encode([RIGHT._replace(shape=(2**40, 4))]), "impossible size"),
        (encode([RIGHT._replace(shape=(1024, 5))]), "does not match its shape"),
        (encode([RIGHT, None]), "takes 1 inputs, not 2"),
        (encode([7]), "input 0 must be a tensor"),
        (encode([RIGHT._replace(shape=(4096,))]), "must have 2 dimensions"),
        (encode([RIGHT._replace(dtype="int32")]), "scalar type"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_inputs_that_do_not_fit_are_refused_with_the_cause(lap, sums, tmp_path, content, expected):
    (tmp_path / "inputs").write_bytes(content)
    with pytest.raises(ProgramError, match=expected):
        lap(Order(str(sums().path), inputs=str(tmp_path / "inputs")))


def in_a_ring(folder, *programs):
    pipes = [str(folder / f"{at}.turn") for at in range(len(programs))]
    for pipe in pipes:
        os.mkfifo(pipe)
    return [
        Order(str(program), iterations=20, wait=pipes[at - 1], pass_to=pipes[at], first=not at)
        for at, program in enumerate(programs)
    ]


def test_three_laps_take_turns_until_the_first_has_enough(start, sums, tmp_path):
    orders = in_a_ring(tmp_path, *[sums().path] * 3)
    first, *others = map(finished, [start(order) for order in orders], orders)
    assert len(first.samples_ms) >= 20
    for each in (first, *others):
        assert len(each.queued_ms) in (0, len(each.samples_ms))
        assert all(0 <= a <= b for a, b in zip(each.queued_ms, each.samples_ms, strict=False))


def test_a_lap_whose_partner_fails_ends_too(start, sums, tmp_path):
    orders = in_a_ring(tmp_path, sums().path, tmp_path / "absent.pte")
    causes = ("another lap ended early", "Loading the program failed")
    for process, order, cause in zip([start(each) for each in orders], orders, causes, strict=True):
        with pytest.raises(ProgramError, match=cause):
            finished(process, order)


def test_the_arm_build_needs_nothing_outside_its_folder(native_build, sums, tmp_path):
    qemu, program = require("qemu-aarch64", "apt-get install qemu-user"), sums()
    emulator = [qemu, "-cpu", "cortex-a76", "-L", tmp_path]
    for name, architecture, before in (
        ("arm", "aarch64", emulator),
        ("own", platform.machine(), []),
    ):
        build = native_build(architecture)
        where = {file: str(path) for file, path in RUNNER.files(build).items()}
        order = Order(
            str(program.path), inputs=str(program.sample_inputs), outputs=str(tmp_path / name)
        )
        subprocess.run([*before, *RUNNER.command(build, order, where).argv], check=True, env={})
    assert floats(tmp_path / "arm") == pytest.approx(floats(tmp_path / "own"), rel=1e-3, abs=1e-3)
