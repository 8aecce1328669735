"""The reading of a model's data, which runs here without a child process."""

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from coldlap import api
from coldlap.core.errors import InputError
from coldlap.export import key
from coldlap.export.child import eager
from coldlap.export.child.data import samples_of
from coldlap.export.child.signature import Signature
from coldlap.system.serving import RefusalError

FILE = """
source: {function: models/pair.py:build}
weights: pretrained
configs: [xnnpack_fp32]
dynamic: {tokens: {min: 2, max: 8}}
inputs: [{shape: [1, tokens], dtype: int64}, {shape: [1, tokens]}]
"""
CODE = """
import numpy, torch
class Pair(torch.nn.Module):
    def forward(self, ids, mask, unused=None):
        return ids * mask
def build():
    return Pair(), (torch.ones(1, 3), torch.ones(1, 3))
ids, mask = torch.tensor([[5, 6, 7]]), torch.tensor([[1.0, 1.0, 0.0]])
"""
IDS, MASK = torch.tensor([[5, 6, 7]]), torch.tensor([[1.0, 1.0, 0.0]])


@pytest.fixture
def order_with(lab):
    def order(data, samples="[]"):
        (lab / "models/pair.py").write_text(f"{CODE}samples = lambda: {samples}")
        (lab / "models/pair.yaml").write_text(f"{FILE}data: {{evaluation: {data}}}")
        return api.exports("pair")[0]

    (lab / "data").mkdir()
    return order


def read(export):
    order = export.model_dump(mode="json")
    module = torch.nn.Module()
    module.forward = lambda ids, mask, unused=None: None
    return list(samples_of(order, "evaluation", Signature(order, module, None)))


@pytest.mark.parametrize(
    ("sample", "label"),
    [
        ("(ids, mask)", None),
        ("[ids[0].int().numpy(), mask[0].double().numpy()]", None),
        ("(ids, mask, 3)", 3),
        ("((ids, mask), 3)", 3),
        ("{'mask': mask, 'unused': 0, 'ids': ids, 'label': 3}", 3),
        ("({'mask': mask, 'ids': ids}, 3)", 3),
    ],
)
def test_each_usual_form_of_a_sample_gives_the_same_inputs(order_with, sample, label):
    (found,) = read(order_with("models/pair.py:samples", f"[{sample}]"))
    torch.testing.assert_close(found.inputs, (IDS, MASK))
    assert found.label == label


def test_a_folder_may_hold_any_format_and_the_files_that_systems_leave(order_with, lab):
    np.savez(lab / "data/a.npz", IDS, MASK, label=1)
    save_file({"mask": MASK, "ids": IDS, "label": torch.tensor(2)}, lab / "data/b.safetensors")
    torch.save((IDS, MASK, 3), lab / "data/c.PT")
    for stray in (".DS_Store", "._a.npz", "README.md", "Thumbs.db"):
        (lab / "data" / stray).write_text("no sample")
    found = read(order_with("data"))
    torch.testing.assert_close([each.inputs for each in found], [(IDS, MASK)] * 3)
    assert [int(each.label) for each in found] == [1, 2, 3]


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        ("[]", "data.evaluation has no samples"),
        ("None", "returned NoneType"),
        ("[(ids, mask), ids]", "Sample 2 of data.evaluation has 1 values, and the model takes 2"),
        ("[{'ids': ids}]", "has no 'mask'"),
        ("[(mask, ids)]", "input 0 is torch.float32, and the model's file says int64"),
        ("[(ids.repeat(1, 3), mask)]", r"the shape \[1, 9\].* says \[1, 2 to 8\]"),
        ("[(ids, mask.double() * 1e39)]", r"input 1 has the value 1e\+39, which float32 cannot"),
        ("[(ids, mask / 0)]", "has NaN"),
        ("((ids, mask) for _ in iter(int, 1))", "over 10000 samples"),
    ],
)
def test_a_wrong_sample_is_named_with_its_fault(order_with, samples, expected):
    with pytest.raises(RefusalError, match=expected):
        read(order_with("models/pair.py:samples", samples))


@pytest.mark.parametrize(
    ("name", "expected"), [("cat.jpg", "give a function"), ("cut.npz", "Cannot read .*cut.npz")]
)
def test_a_file_that_is_no_sample_is_named(order_with, lab, name, expected):
    (lab / "data" / name).write_bytes(b"PK\x03\x04")
    with pytest.raises(RefusalError, match=expected):
        read(order_with("data"))


def test_a_tiny_sample_with_a_hugely_expanded_tensor_is_refused_by_its_size(order_with, lab):
    torch.save((IDS, torch.zeros(1).expand(2**20, 2**20)), lab / "data/a.pt")
    with pytest.raises(RefusalError, match=r"a\.pt holds over 1 GiB"):
        read(order_with("data"))


def test_laps_get_a_sample_of_the_data_at_the_greatest_size_and_a_warning_names_the_winner(
    order_with,
):
    built = eager.build(
        order_with("models/pair.py:samples", "[(ids, mask)]").model_dump(mode="json")
    )
    assert (built.sample[0].tolist(), built.sample_from) == ([[5, 6, 7, 5, 6, 7, 5, 6]], "data")
    assert "the file's are used" in built.warnings[0]


def test_the_content_of_the_data_counts_in_the_key(order_with, lab, home):
    keys = set()
    for text in "ab":
        (lab / "data/a.npz").write_text(text)
        keys.add(key.key_of(home, order_with("data")))
    assert len(keys) == 2


def test_one_export_serves_a_sweep_over_a_dynamic_size(order_with):
    order_with("data")
    plan = api.plan(api.request("pair", params={"tokens": [2, 8]}))
    assert (len(plan.exports), [job.params["tokens"] for job in plan.jobs]) == (1, [2, 8])
    with pytest.raises(InputError, match="pair takes tokens from 2 to 8, not 9"):
        api.plan(api.request("pair", params={"tokens": [9]}))


def test_samples_behind_a_link_are_read_once_and_a_loop_ends(order_with, lab):
    (lab / "elsewhere").mkdir()
    np.savez(lab / "data/a.npz", IDS, MASK, label=1)
    np.savez(lab / "elsewhere/b.npz", IDS, MASK, label=2)
    links = {"data/more": "elsewhere", "data/same": "elsewhere", "elsewhere/back": "data"}
    for link, target in (links | {"data/up": "."}).items():
        (lab / link).symlink_to(lab / target)
    assert [int(each.label) for each in read(order_with("data"))] == [1, 2]


def test_arrays_that_are_not_named_like_arguments_keep_their_order(order_with, lab):
    np.savez(lab / "data/a.npz", stride16=IDS, stride8=MASK)
    np.savez(lab / "data/b.npz", IDS, second=MASK)
    np.savez(lab / "data/c.npz", input_1=MASK, input_0=IDS)
    save_file({"10": MASK, "9": IDS}, lab / "data/d.safetensors")
    found = read(order_with("data"))
    torch.testing.assert_close([each.inputs for each in found], [(IDS, MASK)] * 4)


def test_arrays_whose_order_cannot_be_known_are_refused(order_with, lab):
    np.savez(lab / "data/b.npz", words=IDS, seen=MASK)
    np.savez(lab / "data/c.npz", seen=MASK, words=IDS)
    with pytest.raises(RefusalError, match=r"c\.npz does not say which input"):
        read(order_with("data"))
    save_file({"a": IDS, "b": MASK}, lab / "data/a.safetensors")
    with pytest.raises(RefusalError, match=r"a\.safetensors does not say which input"):
        read(order_with("data"))
