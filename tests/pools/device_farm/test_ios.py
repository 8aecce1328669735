import pytest

from coldlap.core.errors import InputError, ProgramError
from tests.sim.farm import catalog
from tests.sim.xcode.mac import benchmark_build
from tests.sim.xcode.workloads import workload_of


def test_each_launch_is_a_lap_and_the_gate_says_that_it_was_blind(farm, racks, measure):
    laps = measure(3)
    assert [(lap.slot, len(lap.samples_ms)) for lap in laps] == [(0, 20), (1, 20), (2, 20)]
    assert laps[0].figures["latency_ms"] == pytest.approx(1.25, rel=0.01)
    assert "No temperature could be read" in laps[0].notes[0]
    assert (len(farm.runs), len(racks.mac.state["launched"])) == (1, 3)
    assert (measure.device.product, measure.device.os) == ("Apple iPhone 15", "iOS 18.0")
    assert measure.device.fingerprint == {"hardware": "iPhone15,4", "os_build": "22A3354"}


def test_two_programs_share_a_run_and_each_launch_holds_only_its_own(
    farm, racks, measure, workload, home
):
    llama = workload_of(home, workload.build.path, size=20_000, language=True)
    laps = measure([workload, llama, llama, workload])
    assert ["tokens_per_s" in lap.values for lap in laps] == [False, True, True, False]
    assert racks.mac.state["launched"][1:] == [["llm_llama.pte", "tokenizer.json"]] * 2 + [
        ["model.pte"]
    ]
    assert len(farm.runs) == 1


def test_two_builds_of_the_app_take_turns_on_one_phone_in_one_run(
    farm, measure, workload, home, tmp_path
):
    faster = workload_of(home, benchmark_build(tmp_path / "faster", speed=2, packed=False))
    laps = measure([workload, faster, faster, workload])
    assert [round(1.25 / lap.figures["latency_ms"]) for lap in laps] == [1, 2, 2, 1]
    assert len(farm.runs) == 1


@pytest.mark.parametrize("extra", ["Frameworks/ExecuTorch.framework", "PlugIns/More.xctest"])
def test_builds_that_cannot_be_told_apart_in_one_app_are_refused_unpaid(
    farm, measure, workload, home, tmp_path, extra
):
    other = benchmark_build(tmp_path / "other", packed=False)
    (folder := other / "Release-iphoneos/Benchmark.app" / extra).mkdir(parents=True)
    (folder / "binary").write_text("code")
    with pytest.raises(InputError, match="cannot share a Device Farm run"):
        measure([workload, workload_of(home, other)])
    assert farm.uploads == []


def test_a_pair_that_a_timeout_cut_in_two_is_run_again_whole(farm, measure, workload):
    other = workload.but()
    farm.time_out_at = "coldlap-end 2-"
    # Keep only what was printed before the cut, so that the next lap cannot slip in.
    farm.edit_artifacts = lambda files: {"TESTSPEC_OUTPUT": files["TESTSPEC_OUTPUT"]}
    laps = measure([workload, other, other, workload])
    in_a_later_run = ["more than one Device Farm run" in lap.notes[-1] for lap in laps]
    assert ([lap.slot for lap in laps], in_a_later_run) == ([0, 1, 2, 3], [0, 0, 1, 1])


def test_the_test_host_suits_the_newest_ios(farm, measure):
    farm.phones.append(catalog.phone("IPHONE15-27", "Apple", "iPhone 15", "27.0"))
    assert (len(measure(1)), measure.device.os) == (1, "iOS 27.0")


def test_a_failed_test_ends_the_run(farm, racks, measure):
    racks.mac.plug("PUBLIC", launches=["passes", "forward fails"])
    with pytest.raises(ProgramError, match="forward test failed"):
        measure(5)
    assert (len(measure.laps), len(racks.mac.state["launched"]), len(farm.runs)) == (1, 2, 1)
