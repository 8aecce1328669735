"""Runtimes from a release or a wheel. Each test that fetches has an empty cache of its own."""

import hashlib
import shutil
import socket
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from pydantic import ValidationError

from coldlap.core.errors import DeviceError, InputError
from coldlap.core.runtime import RuntimeSpec
from coldlap.runners.base import runner_named
from coldlap.runtimes.builds import resolve_build, stored_build
from coldlap.runtimes.contents import missing_from_build
from coldlap.runtimes.python import installed_release
from coldlap.runtimes.wheels import wheel_of
from tests.runtimes.test_archives import zip_of

NAME = "executorch-{}-py3-none-manylinux_2_28_aarch64.whl"


def write_wheel(folder, version="9.0.0", machine=b"\xb7\x00", sdk=True):
    info = f"executorch-{version}.dist-info"
    files = {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: executorch\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\n",
        "executorch/version.py": f"__version__ = '{version}'",
    }
    if sdk:
        files["executorch/lib/libexecutorch.so"] = b"\x7fELF".ljust(18) + machine
        files["executorch/include/empty.h"] = ""
    return zip_of(folder / NAME.format(version), files)


@pytest.fixture
def closed_url():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unheard.getsockname()[1]}"


@pytest.fixture
def index(tmp_path, monkeypatch):
    """The only place in which pip looks, as the user's settings say."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "index"))
    for name in ("PIP_CONSTRAINT", "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "index").mkdir()
    return tmp_path / "index"


@pytest.mark.slow
def test_a_release_is_fetched_once_and_latest_follows_the_index(index):
    fixed, latest = (RuntimeSpec(name="a", release=each) for each in ("9.0.0", "latest"))
    write_wheel(index)
    assert wheel_of(fixed, "aarch64").name == wheel_of(latest, "aarch64").name
    write_wheel(index, "9.1.0.dev1")
    (index / NAME.format("9.0.0")).unlink()
    assert wheel_of(fixed, "aarch64").name == NAME.format("9.0.0")
    assert wheel_of(latest, "aarch64").name == NAME.format("9.1.0.dev1")
    with pytest.raises(InputError, match=r"no wheel of ExecuTorch 9\.0\.0 for x86_64"):
        wheel_of(fixed, "x86_64")


@pytest.mark.slow
def test_an_index_that_cannot_be_reached_is_the_labs_fault(index, closed_url, monkeypatch):
    monkeypatch.delenv("PIP_NO_INDEX")
    with pytest.raises(DeviceError, match=r"could not reach its index.*`wheel:`"):
        wheel_of(RuntimeSpec(name="a", release="9.0.0", index=closed_url), "aarch64")


@pytest.mark.slow
def test_a_url_is_followed_and_its_last_wheel_serves_while_it_is_down(index, caplog):
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=index)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/{{architecture}}.whl?token=secret"
        spec = RuntimeSpec(name="nightly", wheel=url)
        for content in ("Monday", "Tuesday"):
            (index / "aarch64.whl").write_text(content)
            assert wheel_of(spec, "aarch64").read_text() == content
        server.shutdown()
    assert wheel_of(spec, "aarch64").read_text() == "Tuesday"
    assert "as last fetched" in caplog.text
    assert "secret" not in caplog.text


@pytest.mark.parametrize(
    ("wheel", "compiler", "expected"),
    [
        ({"sdk": False}, None, r"has no C\+\+ SDK.*from 1\.5\.0 on"),
        ({"machine": b"\x3e\x00"}, None, "is for x86_64, and the device is aarch64"),
        ({}, "no-such-g++", r"does not exist\. Name a GCC"),
        ({}, "echo", "builds for -dumpmachine, and the device needs aarch64-linux-gnu"),
    ],
)
def test_what_cannot_be_compiled_is_refused_with_the_way_on(index, home, wheel, compiler, expected):
    spec = RuntimeSpec(name="a", wheel=write_wheel(index, **wheel), compiler=compiler)
    with pytest.raises(InputError, match=expected):
        resolve_build(spec, home)


def test_a_cut_wheel_is_refused(index, home):
    path = write_wheel(index)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="not a whole wheel"):
        resolve_build(RuntimeSpec(name="a", wheel=path), home)


def test_a_toolchain_that_cannot_be_fetched_names_the_ways_on(index, home, monkeypatch):
    monkeypatch.setenv("COLDLAP_CONDA_CHANNEL", index.as_uri())
    with pytest.raises(DeviceError, match=r"could not be fetched.*COLDLAP_COMPILER"):
        resolve_build(RuntimeSpec(name="a", wheel=write_wheel(index)), home)


def test_a_release_must_have_three_numbers_since_yaml_reads_1_10_as_1_1():
    with pytest.raises(ValidationError, match="three numbers"):
        RuntimeSpec(name="a", release=1.10)


def test_once_cached_a_release_needs_no_process_and_is_found_again(native_build, home, monkeypatch):
    first = native_build("aarch64")
    monkeypatch.setattr("subprocess.Popen", None)
    again = resolve_build(installed_release(), home)
    assert (again.sha256, again.version) == (first.sha256, installed_release().release)
    assert len(again.commit) == 40
    shutil.rmtree(again.path)
    assert stored_build(first, home, []) == again
    with pytest.raises(InputError, match="no longer here"):
        stored_build(first.but(sha256="0" * 64), home, [])


def test_the_wheel_has_standard_and_language_kernels_and_xnnpack_and_no_more(native_build):
    present = ["aten::add.out", "quantized_decomposed::embedding_byte", "XnnpackBackend"]
    present += ["llama::custom_sdpa", "llama::update_cache.out", "llama::fast_hadamard_transform"]
    absent = ["aten::add.nothing", "llama::nothing", "VulkanBackend"]
    build, runner = native_build("aarch64"), runner_named("native")
    assert missing_from_build(build, runner, present + absent) == absent


def test_a_damaged_wheel_or_compiled_runner_is_replaced(index, home, monkeypatch):
    def compile_runner(wheel, architecture, compiler, out):
        (out / "version.txt").write_text("9.0.0")

    monkeypatch.setattr("coldlap.runtimes.wheels.build_runner", compile_runner)
    whole = write_wheel(index).read_bytes()
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=index)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/{NAME.format('9.0.0')}"
        spec = RuntimeSpec(name="a", wheel=url, sha256=hashlib.sha256(whole).hexdigest())
        build, wheel = resolve_build(spec, home), wheel_of(spec, "aarch64")
        copies = list(index.parent.rglob("version.txt"))
        for its_hash_is_known in (True, False):
            if not its_hash_is_known:
                wheel.with_name("sha256").unlink()
            wheel.write_bytes(whole[:80] + b"\0\0" + whole[82:])
            for file in copies:
                file.write_text("0.0.0")
            assert resolve_build(spec, home) == build
            assert (wheel.read_bytes(), [file.read_text() for file in copies]) == (
                whole,
                ["9.0.0", "9.0.0"],
            )
        server.shutdown()
