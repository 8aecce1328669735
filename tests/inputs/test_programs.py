"""Programs such as users bring, on both of coldlap's runners."""

import shutil

import pytest

from coldlap.core.errors import InputError, ProgramError
from coldlap.core.result import Result
from coldlap.export.given import weights_of
from coldlap.lab.feeds import runner_obstacle
from coldlap.measure.workloads import described, workload_of
from coldlap.output.results import rows_of
from coldlap.pools.host.lap import run_laps
from coldlap.runners.executor_runner import ExecutorRunner
from coldlap.runners.layout import methods_of
from coldlap.system.clock import now
from tests.sim.phone import make_runtime
from tests.support.cli import coldlap
from tests.support.phones import add_pool


def types(result):
    return [(each.dtype, each.shape) for each in result.inputs]


def test_each_method_is_measured_under_its_name_when_there_is_no_forward(measured):
    results = {each.method: each for each in measured("methods.pte")}
    assert len({each.series for each in results.values()}) == 8
    assert {name: r.params["method"] for name, r in results.items()} == {n: n for n in results}
    assert {name for name, r in results.items() if r.status != "measured"} == {"stream"}
    assert types(results["optional"]) == [("float32", (2, 4)), ("none", ()), ("int", ())]
    assert [dtype for dtype, _ in types(results["types"])] == ["complex64", "bfloat16", "bool"]

    (reason,) = results["stream"].reasons
    assert "run 9 " in reason.lower()
    assert "ndex 8 " in reason

    dynamic = results["dynamic"]
    assert types(dynamic) == [("float32", (64, 4))]
    assert "64x4 (upper bound)" in rows_of([dynamic])[0]["inputs"]
    assert any("--shape" in note for note in dynamic.notes)


def test_each_shape_of_a_sweep_is_a_series(measured):
    results = measured("methods.pte", method="dynamic", shapes={0: ["2x4", "5x4"]})
    assert [types(each) for each in results] == [[("float32", (2, 4))], [("float32", (5, 4))]]
    assert [each.status for each in results] == ["measured"] * 2
    assert results[0].series != results[1].series
    assert not any(each.inputs_at_bound for each in results)


def test_weights_are_loaded_from_several_files(measured, programs):
    (result,) = measured("split.pte")
    assert (result.status, result.method, result.params) == ("measured", "forward", {"threads": 1})
    assert result.program.bytes > (programs / "split.pte").stat().st_size


def test_weights_are_found_by_their_keys_and_missed_by_name(programs, tmp_path):
    program = shutil.copy(programs / "split.pte", tmp_path / "model.pte")
    shutil.copy(programs / "of-xnnpack.ptd", tmp_path / "a.ptd")
    (tmp_path / "cut.ptd").write_bytes((programs / "of-kernels.ptd").read_bytes()[:-4])
    with pytest.raises(InputError, match=r"has 'one_row.weight'.*cut.ptd cannot be read"):
        weights_of(program)
    shutil.copy(programs / "of-kernels.ptd", tmp_path / "b.ptd")
    assert {path.name for path in weights_of(program)} == {"a.ptd", "b.ptd"}

    (tmp_path / "c.ptd").write_bytes((tmp_path / "b.ptd").read_bytes() + b"another checkpoint")
    with pytest.raises(InputError, match=r"Each of b.ptd, c.ptd .* model.ptd"):
        weights_of(program)
    (tmp_path / "c.ptd").rename(tmp_path / "model.ptd")
    assert {path.name for path in weights_of(program)} == {"a.ptd", "model.ptd"}


def test_a_bundle_runs_on_its_inputs_and_is_held_to_its_outputs(measured):
    (result,) = measured("bundle.bpte")
    assert (result.status, result.inputs_origin, result.output.sqnr_db) == (
        "measured",
        "bundle",
        200,
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "imag"}, "Unknown method 'imag'. Did you mean 'image'"),
        ({"method": "dynamic", "shapes": {0: ["65x4"]}}, "dynamic takes float32 up to 64x4"),
        ({"method": "dynamic", "shapes": {1: ["2x4"]}}, "Inputs count from 0"),
        ({"method": "noise", "shapes": {0: ["1x4"]}}, "cannot have the shape 1x4"),
        ({"method": "dynamic", "shapes": {0: ["2*4"]}}, "'2\\*4' is not a shape"),
        ({"inputs": "absent.npz"}, "absent.npz does not exist"),
    ],
)
def test_what_does_not_fit_the_program_is_refused_in_the_plan(planned, options, message):
    with pytest.raises(InputError, match=message):
        planned("methods.pte", **options)


def test_a_results_parameters_ask_for_the_same_job_again(planned):
    (job,) = planned("methods.pte", method="dynamic", shapes={0: ["2x4"]})
    (again,) = planned("methods.pte", params={key: [value] for key, value in job.params.items()})
    assert (again.feed, again.params) == (job.feed, job.params)


def test_naming_the_usual_method_keeps_the_series(planned):
    assert planned("split.pte", method="forward")[0].params == planned("split.pte")[0].params


def test_the_options_reach_the_flow_from_the_command_line(ready, programs):
    ready("methods.pte", method="dynamic")
    arguments = ["--method", "dynamic", "--shape", "0=3x4", "--laps", "1", "--json"]
    (result,) = coldlap("run", programs / "methods.pte", *arguments).json["results"]
    assert result["inputs"] == [{"shape": [3, 4], "dtype": "float32"}]
    assert (result["method"], result["output"]["sqnr_db"]) == ("dynamic", None)


@pytest.mark.parametrize(
    ("present", "absent", "message"),
    [
        (b"aten::embedding", b"aten::unheardof", "lacks the kernel aten::unheardof.out"),
        (b"XnnpackBackend", b"UnknownBackend", "lacks the back end UnknownBackend"),
    ],
)
def test_the_python_runner_names_what_its_runtime_lacks(ready, home, present, absent, message):
    ((job, program),) = ready("split.pte")
    workload = workload_of(home, job, program)
    program.path.write_bytes(program.path.read_bytes().replace(present, absent))
    with pytest.raises(ProgramError, match=message):
        run_laps(job.pool, [workload])


def test_among_laps_in_turns_the_one_that_failed_is_blamed(ready, home):
    jobs = ready("methods.pte", params={"method": ["image", "stream"]})
    sides = [workload_of(home, job, program) for job, program in jobs]
    for slot, order in ((1, sides), (0, sides[::-1])):
        with pytest.raises(ProgramError, match="Run 9 of stream") as failure:
            run_laps(jobs[0][0].pool, order)
        assert failure.value.slot == slot


def test_a_stock_runner_is_skipped_for_what_it_cannot_do_and_says_what_it_feeds(
    planned, ready, lab, home
):
    add_pool(lab)
    make_runtime(lab / "runtimes/android")
    for name, options, reason in (
        ("methods.pte", {"method": "image"}, "picks the method itself"),
        ("bundle.bpte", {"shapes": {0: ["2x4"]}}, "makes up its own inputs"),
        ("split.pte", {}, "cannot load weights from a .ptd file"),
    ):
        assert reason in planned(name, pools="phones", **options)[0].skip
    ((job, program),) = ready("bundle.bpte", pools="phones")
    result = described(Result.of(job, "measured", now()), workload_of(home, job, program))
    assert (result.inputs_sha256, result.describe_inputs()) == (None, "2x4 of ones")
    scalars = methods_of(ready("methods.pte", method="optional")[0][1].path)["optional"]
    assert "Input 1 of optional is not a tensor" in runner_obstacle(
        ExecutorRunner(), scalars, False
    )
