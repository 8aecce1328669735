import pytest

from coldlap.core.errors import ProgramError
from tests.sim.xcode.mac import benchmark_build
from tests.sim.xcode.workloads import workload_of


def test_each_launch_is_a_lap_and_the_gate_says_that_it_was_blind(farm, racks, measure):
    laps = measure(3)
    assert [(lap.slot, len(lap.samples_ms)) for lap in laps] == [(0, 20), (1, 20), (2, 20)]
    assert laps[0].figures["latency_ms"] == pytest.approx(1.25, rel=0.01)
    assert "The gate was blind" in laps[0].notes[0]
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


def test_two_builds_of_the_app_take_turns_in_runs_of_their_own(
    farm, measure, workload, home, tmp_path
):
    faster = workload_of(home, benchmark_build(tmp_path / "faster", speed=2, packed=False))
    laps = measure([workload, faster, faster, workload], fleet="private")
    assert [round(1.25 / lap.figures["latency_ms"]) for lap in laps] == [1, 2, 2, 1]
    assert [each["type"] for each in farm.uploads].count("IOS_APP") == 2
    assert len(farm.runs) == 3


def test_a_failed_test_ends_the_run(farm, racks, measure):
    racks.mac.plug("PUBLIC", launches=["passes", "forward fails"])
    with pytest.raises(ProgramError, match="forward test failed"):
        measure(5)
    assert (len(measure.laps), len(racks.mac.state["launched"]), len(farm.runs)) == (1, 2, 1)
