import shutil

import pytest

from coldlap.core.errors import DeviceError, InputError, ProgramError, WaitExpiredError
from coldlap.core.lease import Claim
from coldlap.pools.iphone.driver import PoolDriver
from coldlap.pools.iphone.settings import Settings
from coldlap.store.home import Home
from coldlap.store.results import save_results
from tests.sim.xcode.mac import benchmark_build
from tests.sim.xcode.workloads import workload_of
from tests.support.phones import trial
from tests.support.results import a_result


@pytest.fixture
def home(tmp_path):
    """As on a Mac, with a space in it."""
    return Home(tmp_path / "Application Support")


@pytest.fixture
def driver_of(mac, home):
    def driver_of(cooldown=(), **changes):
        cooldown = {"poll_s": 0.05, "blind_rest_s": 0, **dict(cooldown)}
        values = {"name": "desk", "kind": "iphone", "model": "iphone 15", "cooldown": cooldown}
        return PoolDriver(Settings(**values | changes), home)

    return driver_of


@pytest.fixture
def measure(driver_of, home, tmp_path):
    def measure(laps=1, *, language=False, build=None, **changes):
        workload = workload_of(home, build or benchmark_build(tmp_path / "ios"), language=language)
        with driver_of(**changes).reserve(Claim(holder="test")) as reserved:
            measure.device = reserved.device
            return list(reserved.laps([workload] * laps))

    return measure


@pytest.mark.parametrize("packed", [True, False])
def test_each_launch_of_the_signed_app_is_a_lap(mac, measure, tmp_path, packed):
    laps = measure(2, build=benchmark_build(tmp_path / "build", packed=packed))
    assert [(lap.slot, len(lap.samples_ms), lap.marks, lap.notes) for lap in laps] == [
        (0, 20, (), ()),
        (1, 20, (), ()),
    ]
    expected = {"latency_ms": 1.25, "load_ms": 20, "peak_memory_mb": 60}
    assert {name: laps[0].figures[name] for name in expected} == pytest.approx(expected, rel=0.01)
    assert (laps[0].before.battery_c, laps[0].after.battery_percent) == (29.5, 93)
    assert (measure.device.id, measure.device.os, measure.device.simulated) == (
        "A",
        "iOS 18.0",
        True,
    )


def test_a_language_model_generates_even_if_its_forward_test_fails(mac, measure):
    mac.plug("A", launches=["forward fails"])
    [lap] = measure(language=True)
    assert (lap.figures["latency_ms"], lap.figures["tokens_per_s"]) == pytest.approx(
        (1150, 40), rel=0.01
    )


def test_the_stock_app_can_generate_in_every_iteration(mac, driver_of, home, tmp_path, exported):
    """The wheel's runner is the app's, and is called here as the app calls it."""
    from executorch.extension.llm.custom_ops import custom_ops  # noqa: F401
    from executorch.extension.llm.runner import GenerationConfig, TextLLMRunner
    from executorch.kernels import quantized  # noqa: F401

    def generate_six_times(path):
        runner = TextLLMRunner(str(path), str(program.tokenizer))
        for _ in range(6):
            runner.generate("Once upon a time", GenerationConfig(seq_len=50, echo=False))

    program = exported("llama-spinquant")
    mac.set(keep_app_in=str(tmp_path / "app"))
    workload = workload_of(home, benchmark_build(tmp_path / "ios")).but(program=program)
    with driver_of().reserve(Claim(holder="test")) as reserved:
        [lap] = reserved.laps([workload])
    assert "get_max_seq_len was lowered" in lap.notes[-1]
    generate_six_times(tmp_path / "app/aatp/data/llm_llama.pte")
    with pytest.raises(RuntimeError):
        generate_six_times(program.path)


def test_a_runner_that_is_out_of_positions_gets_the_change_that_the_app_needs(mac, measure):
    mac.plug("A", launches=["generate fails"])
    with pytest.raises(ProgramError, match=r"add `\[runner reset\];`.*LLMTests\.mm"):
        measure(language=True)


@pytest.mark.parametrize("xcode", [26, 27])
def test_phones_are_read_from_either_form_of_devicectls_json(mac, driver_of, xcode):
    mac.set(xcode=xcode)
    mac.plug("B", developer_mode="disabled")
    mac.plug("C", tunnel="unavailable")
    mac.plug("SIMULATOR", reality="simulated")
    states = {each.id: each.state for each in driver_of().devices()}
    assert states == {"A": "ready", "B": "unavailable", "C": "unavailable"}
    with driver_of().reserve(Claim(holder="test")) as reserved:
        assert (reserved.device.os, reserved.device.fingerprint["os_build"]) == (
            "iOS 18.0",
            "22A3354",
        )


def test_programs_that_were_built_into_the_app_are_not_measured(mac, measure, tmp_path):
    build = benchmark_build(tmp_path / "build", packed=False)
    (data := next(build.rglob("*.app")) / "aatp" / "data").mkdir(parents=True)
    (data / "old.pte").touch()
    measure(build=build)
    assert mac.state["launched"] == [["model.pte"]]


def test_a_lap_waits_until_the_battery_is_cool_and_is_marked_if_it_ends_hot(mac, measure):
    mac.plug("A", battery_c=[30, 36, 34, 32.9, 38])
    [lap] = measure()
    assert lap.before.battery_c == 32.9
    assert lap.marks == ("hot: the battery ended at 38.0 °C, above 37 °C",)


def test_a_phone_that_stays_warm_is_not_measured(mac, measure):
    mac.plug("A", battery_c=[30, 36])
    with pytest.raises(DeviceError, match=r"did not cool.*36\.0 °C"):
        measure(cooldown={"max_wait_s": 1})
    with pytest.raises(WaitExpiredError, match="36"):
        measure(wait_timeout_s=0.1)
    assert mac.state["launched"] == []


@pytest.mark.parametrize("reading", ["no tool", None, 0])
def test_without_a_temperature_the_rest_is_timed_and_the_lap_says_so(
    mac, measure, driver_of, reading
):
    if reading == "no tool":
        (mac.bin / "pymobiledevice3").unlink()
    else:
        mac.plug("A", battery_c=[reading])
    [lap] = measure(cooldown={"blind_rest_s": 1})
    assert (lap.before.battery_c, lap.marks) == (None, ())
    assert lap.waited_s >= 1
    assert "No temperature could be read" in lap.notes[0]
    assert [each.status for each in driver_of().checkup()] == ["warning"]


@pytest.mark.parametrize(
    ("cue", "error", "reason"),
    [
        ("forward fails", ProgramError, "forward test failed"),
        ("load fails", ProgramError, "load test failed"),
        ("empty", ProgramError, "passed without running a test"),
        ("unplugged", DeviceError, "Unable to find a destination"),
    ],
)
def test_a_launch_that_measured_nothing_says_whose_fault_it_was(mac, measure, cue, error, reason):
    mac.plug("A", launches=[cue])
    with pytest.raises(error, match=reason):
        measure()


def test_a_test_that_hangs_is_ended(mac, measure):
    mac.plug("A", launches=["forward hangs"])
    with pytest.raises(ProgramError, match=r"hung.*lap_timeout_s"):
        measure(lap_timeout_s=4)


def test_an_identity_that_the_keychain_lacks_is_named(measure):
    with pytest.raises(DeviceError, match=r"signed as 'A \$\(name\)'. Set signing_identity"):
        measure(signing_identity="A $(name)")


def test_the_doctor_says_which_assumptions_held_and_keeps_the_phones_identity(
    driver_of, home, tmp_path
):
    workload = workload_of(home, benchmark_build(tmp_path / "ios"))
    launch, devicectl, language = trial(driver_of(), workload)
    assert (launch.held, devicectl.held, language.held) == (True, True, None)
    assert "test_forward" in launch.raw
    assert "SIMULATED" not in launch.raw
    assert {"A", "SIMULATED"} < set(driver_of().private_words())

    program = workload_of(home, workload.build.path, language=True).program
    failed = {"status": "failed", "fault": "program", "metrics": {}, "trusted": False}
    save_results(home.db, [a_result(pool="desk", program=program, **failed)])
    assert trial(driver_of(), workload)[-1].held is False
    [launch] = trial(driver_of(signing_identity="Nobody"), workload)
    assert (launch.held, launch.status) == (False, "problem")


def test_a_runtime_must_hold_one_app_and_one_test_plan(measure, tmp_path):
    build = benchmark_build(tmp_path / "build")
    shutil.copy(build / "Benchmark.ipa", build / "Old.ipa")
    with pytest.raises(InputError, match=r"Benchmark\.ipa, Old\.ipa"):
        measure(build=build)
    (build / "Old.ipa").unlink()
    (build / "Benchmark.xctestrun.zip").unlink()
    with pytest.raises(InputError, match=r"no \*\.xctestrun"):
        measure(build=build)


def test_only_free_ready_phones_of_the_model_are_leased(mac, driver_of):
    mac.plug("B", developer_mode="disabled")
    mac.plug("C", model="iPhone 15 Pro")
    mac.plug("D")
    driver = driver_of(cooldown={"min_rest_s": 600})
    with driver.reserve(Claim(holder="first")), driver.reserve(Claim(holder="second")) as second:
        assert (second.device.id, driver.capacity()) == ("D", 2)
        assert [row.state for row in driver.devices()] == ["leased", "unavailable", "leased"]
    assert [row.state for row in driver.devices()] == ["cooling", "unavailable", "cooling"]


def test_a_pool_lacks_its_phone_or_xcode(mac, driver_of, monkeypatch, tmp_path):
    mac.plug("A", tunnel="unavailable")
    assert "iPhone 15 A (it is not connected; plug it in)" in driver_of().missing_setup()[0]
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "needs a Mac with Xcode" in driver_of().missing_setup()[0]
