"""What a lap is fed: from a user's file, a model's file, or a stored result."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file

from coldlap.core.errors import InputError
from coldlap.core.result import Result
from coldlap.inputs.arrays import numbers_of, resized, tensor_of
from coldlap.measure.workloads import described, stored_workload, workload_of
from coldlap.pools.host.lap import run_laps
from coldlap.runners.values import decode, encode
from coldlap.store.home import Home
from coldlap.system.clock import now

LEFT, RIGHT = np.full((2, 4), 5, np.float32), np.ones((2, 4), np.float32)


@pytest.fixture
def output_of(ready, home):
    """What the program really computes from the inputs that these options give it."""

    def first_output(name, **options):
        ((job, program),) = ready(name, **options)
        workload = workload_of(home, job, program).but(outputs=True)
        return numbers_of(decode(run_laps(job.pool, [workload])[0].outputs)[0])

    return first_output


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("in_order.npz", lambda path: np.savez(path, LEFT, RIGHT)),
        ("by_name.npz", lambda path: np.savez_compressed(path, right=RIGHT, left=LEFT)),
        ("doubles.npz", lambda path: np.savez(path, np.asfortranarray(LEFT, float), RIGHT)),
        ("strides.npz", lambda path: np.savez(path, stride16=LEFT, stride8=RIGHT)),
        ("by_name.safetensors", lambda path: save_file({"right": RIGHT, "left": LEFT}, path)),
        ("numbered.safetensors", lambda path: save_file({"x2": RIGHT, "x1": LEFT}, path)),
    ],
)
def test_arrays_reach_their_inputs_by_order_or_by_name(output_of, tmp_path, name, save):
    save(tmp_path / name)
    assert list(output_of("methods.pte", method="named", inputs=tmp_path / name)) == [4] * 8


def test_a_torch_file_is_read_for_its_tensors_only(planned, programs):
    (job,) = planned("methods.pte", method="named", inputs=programs / "named.pt")
    assert job.params["inputs"] == "named.pt"
    with pytest.raises(InputError, match=r"code.pt: .*could run code"):
        planned("methods.pte", method="named", inputs=programs / "code.pt")


@pytest.mark.parametrize("rest", [(), (None, 3)])
def test_inputs_that_are_no_tensors_may_be_left_out(output_of, tmp_path, rest):
    np.savez(tmp_path / "x.npz", LEFT, *rest)
    assert list(output_of("methods.pte", method="optional", inputs=tmp_path / "x.npz")) == [15] * 8


def test_an_image_is_fed_in_the_order_that_the_program_declares(output_of, tmp_path):
    image = np.arange(18, dtype=np.float32).reshape(1, 2, 3, 3)
    np.save(tmp_path / "image.npy", image)
    doubled = output_of("methods.pte", method="image", inputs=tmp_path / "image.npy")
    assert list(doubled) == list(2 * image.transpose(0, 2, 3, 1).ravel())


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"left": LEFT}, "has 1 array, and named takes float32 2x4, float32 2x4"),
        ({"left": LEFT[:1], "right": RIGHT}, "has float32 1x4 for input 0"),
        ({"left": LEFT, "right": RIGHT.astype(int)}, "has int64 2x4 for input 1"),
        ({"lfet": LEFT, "right": RIGHT}, "Name them left, right, or 0, 1"),
        ({"left": np.array(["text"]), "right": RIGHT}, "not a type of tensor"),
        ({"left": np.array([{}, {}]), "right": RIGHT}, "Object arrays cannot be loaded"),
    ],
)
def test_a_file_that_does_not_fit_is_refused_in_the_plan(planned, tmp_path, arrays, message):
    np.savez(tmp_path / "mine.npz", **arrays)
    with pytest.raises(InputError, match=f"mine.npz.*{message}"):
        planned("methods.pte", method="named", inputs=tmp_path / "mine.npz")


@pytest.mark.parametrize("name", ["cut.npz", "cut.npy", "cut.safetensors"])
def test_a_damaged_file_is_refused_by_name(planned, tmp_path, name):
    (tmp_path / name).write_bytes(b"PK\x03\x04 and no more")
    with pytest.raises(InputError, match=f"Cannot read the inputs in .*{name}"):
        planned("methods.pte", method="named", inputs=tmp_path / name)


def test_a_given_program_is_fed_what_its_models_file_declares(ready, planned, home, lab, programs):
    (lab / "models/split.yaml").write_text(
        f"source: {{pte: {programs / 'split.pte'}}}\n"
        "inputs: [{shape: [2, 4]}, {shape: [2], dtype: int64, high: 1}]"
    )
    (job,), ((_, program),) = planned("split", resolve=True), ready("split.pte")
    floats, ids = map(numbers_of, decode(workload_of(home, job, program).inputs.path.read_bytes()))
    assert (len(set(floats)), list(ids)) == (8, [0, 0])


def test_an_image_model_with_a_wrong_shape_is_refused_in_the_plan(planned, lab):
    file = "source: {torchvision: resnet18}\nweights: seeded\nconfigs: [xnnpack_fp32]\n"
    (lab / "models/net.yaml").write_text(file + "inputs: [{shape: [1, 224, 224, 3]}]")
    with pytest.raises(InputError, match=r"\[1, 3, 224, 224\]"):
        planned("net")


def test_another_machine_gets_the_very_inputs_of_a_result(ready, tmp_path):
    ((job, program),) = ready("methods.pte", method="dynamic", shapes={0: ["3x4"]})
    here, there = (Home(tmp_path / name, programs_url=str(tmp_path / "all")) for name in "ab")
    workload = workload_of(here, job, program)
    result = described(Result.of(job, "measured", now()), workload)
    again = stored_workload(there, result, program, job.build)
    assert again.inputs.path.read_bytes() == workload.inputs.path.read_bytes()
    assert (again.method, again.inputs.path.is_relative_to(there.path)) == ("dynamic", True)
    with pytest.raises(InputError, match="not on this machine"):
        stored_workload(there, result.but(inputs_sha256="0" * 64), program, job.build)


def test_damaged_inputs_are_replaced_here_and_where_they_are_shared(ready, tmp_path):
    ((job, program),) = ready("methods.pte", method="dynamic", shapes={0: ["3x4"]})
    home = Home(tmp_path / "home", programs_url=str(tmp_path / "all"))
    workload = workload_of(home, job, program)
    result = described(Result.of(job, "measured", now()), workload)
    copies = [workload.inputs.path, tmp_path / "all/inputs" / workload.inputs.sha256]
    whole = copies[0].read_bytes()
    for use in (
        lambda: workload_of(home, job, program),
        lambda: stored_workload(home, result, program, job.build),
    ):
        for path in copies:
            path.write_bytes(bytes(len(whole)))
        use()
        assert [path.read_bytes() for path in copies] == [whole, whole]


def test_a_sample_is_cut_or_repeated_to_a_shape():
    ids = tensor_of(np.array([[1, 2, 3]]), "int64")
    assert list(numbers_of(resized(ids, (2, 2)))) == [1, 2, 1, 2]
    assert list(numbers_of(resized(ids, (1, 4)))) == [1, 2, 3, 1]


_NUMBERS = st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False)
_TENSORS = st.builds(
    lambda shape, dtype: tensor_of(np.ones(shape), dtype),
    st.lists(st.integers(0, 3), max_size=3),
    st.sampled_from(["bool", "bfloat16", "int64", "complex64"]),
)


@given(st.lists(_NUMBERS | _TENSORS, min_size=1, max_size=4))
def test_a_file_of_values_gives_them_back_unless_it_is_cut(values):
    content = encode(values)
    assert [(type(v), v) for v in decode(content)] == [(type(v), v) for v in values]
    with pytest.raises(ValueError, match="truncated"):
        decode(content[:-1])
