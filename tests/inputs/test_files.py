"""Which input each array of a user's file reaches, and which files are refused."""

import io
import struct
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

from coldlap.core.errors import InputError
from coldlap.inputs.arrays import numbers_of
from coldlap.inputs.files import read_arrays
from coldlap.inputs.fitting import fitted
from coldlap.runners.child.values import holds_more_than
from coldlap.runners.layout import Slot

A, B = np.full(2, 1, np.float32), np.full(2, 2, np.float32)


def fed(path, dtypes=("float32", "float32"), names=()):
    """The first number of each input."""
    slots = [Slot(dtype, (2,)) for dtype in dtypes]
    method = SimpleNamespace(name="forward", inputs=slots, input_tree="")
    return [numbers_of(each)[0] for each in fitted(read_arrays(path), method, names, path.name)]


@pytest.mark.parametrize(
    ("by_position", "by_keyword", "names"),
    [
        ((), {"stride16": A, "stride8": B}, ()),
        ((), {"input16": A, "input8": B}, ()),
        ((), {"p4": A, "p3": B}, ("coarse", "fine")),
        ((), {"1": B, "0": A}, ()),
        ((), {"input_1": B, "input_0": A}, ()),
        ((A,), {"mask": B}, ()),
        ((B,), {"image": A}, ("image", "mask")),
        ((), {"mask": B, "image": A}, ("", "mask")),
    ],
)
def test_a_number_in_a_name_moves_an_array_only_if_it_is_a_place(
    tmp_path, by_position, by_keyword, names
):
    np.savez(path := tmp_path / "x.npz", *by_position, **by_keyword)
    assert fed(path, names=names) == [1, 2]


def test_arrays_keep_their_order_though_their_widths_would_fit_another(tmp_path):
    np.savez(path := tmp_path / "x.npz", a=A, b=B.astype(np.float16))
    assert fed(path, ("float16", "float32")) == [1, 2]


def test_an_order_that_is_in_doubt_is_refused(tmp_path):
    np.savez(tmp_path / "x.npz", level1=A, level0=B)
    save_file({"stride16": A, "stride8": B}, tmp_path / "x.safetensors")
    for name in ("x.npz", "x.safetensors"):
        with pytest.raises(InputError, match=r"Cannot tell which input .* Name them 0, 1"):
            fed(tmp_path / name)


@pytest.mark.parametrize(
    ("number", "dtype"),
    [(7e4, "float16"), (-1e39, "float32"), (3.4e38, "bfloat16"), (300, "int8"), (-1, "uint64")],
)
def test_a_number_that_the_programs_type_cannot_hold_is_refused(tmp_path, number, dtype):
    np.save(path := tmp_path / "x.npy", np.array([1, number]))
    with pytest.raises(InputError, match=f"x.npy has the number .* {dtype} cannot hold"):
        fed(path, [dtype])


def test_an_infinity_that_the_file_holds_is_fed(tmp_path):
    np.save(path := tmp_path / "x.npy", np.array([-np.inf, np.nan]))
    assert fed(path, ["float16"]) == [-np.inf]


def npy(shape, descr="'<f4'"):
    header = f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}\n".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + bytes(16)


def npz(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("arr_0.npy", content)
    return file.getvalue()


def safetensors(shape, dtype="F32"):
    header = f'{{"0": {{"dtype": "{dtype}", "shape": {shape}, "data_offsets": [0, 16]}}}}'.encode()
    return struct.pack("<Q", len(header)) + header + bytes(16)


def test_a_false_header_is_refused_by_name(tmp_path):
    arrays = [npy(shape) for shape in [(10**13,), (10**30,), (2,), (-2, -2), "(4,", "{[]: 1}"]]
    arrays += [npy((4,), "[1]"), npy((4,), "'nonsense'")]
    encrypted = bytearray(npz(npy((4,))))
    encrypted[encrypted.index(b"PK\1\2") + 8] |= 1
    files = {
        "x.npy": arrays,
        "x.npz": [*map(npz, arrays), encrypted],
        "x.safetensors": [
            *map(safetensors, ([10**13], [2**63, 2**63], [2], [-4])),
            safetensors([16], "F8_E8M0"),
            b"\xff" * 32,
        ],
    }
    for name, contents in files.items():
        for content in contents:
            (tmp_path / name).write_bytes(content)
            with pytest.raises(InputError, match=f"Cannot read the inputs in .*{name}: "):
                read_arrays(tmp_path / name)


def test_a_tiny_torch_file_with_a_hugely_expanded_tensor_is_refused_by_its_size(tmp_path):
    torch.save(torch.zeros(1).expand(2**20, 2**20), path := tmp_path / "x.pt")
    with pytest.raises(InputError, match=r"x\.pt holds over 1 GiB"):
        read_arrays(path)


def test_sparse_tensors_and_repeated_members_count_at_their_full_size():
    sparse = torch.sparse_coo_tensor([[0], [0]], [1.0], (2**20, 2**20), check_invariants=True)
    nested = []
    for _ in range(40):
        nested = [nested, nested]
    for saved in (sparse, {"x": [torch.zeros(2**10)] * 2**10}, nested):
        assert holds_more_than(2**21, saved)
    assert not holds_more_than(2**21, {"x": torch.zeros(1).expand(2**18), "y": [None, 3]})


def test_a_packed_file_is_refused_before_it_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr("coldlap.inputs.files.MAX_BYTES", 10_000)
    np.savez_compressed(path := tmp_path / "x.npz", np.zeros(10_000))
    for name in ("x.npz", "x.pt"):
        with pytest.raises(InputError, match=f"{name} holds over"):
            read_arrays(path, tmp_path / name)
