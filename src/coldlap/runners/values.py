"""Files of values, which carry a lap's inputs and outputs. `docs/lap-protocol.md` has the format.

Child processes import this too, so it needs only the standard library.
"""

import io
import math
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

DTYPES = {
    "uint8": (0, 1),
    "int8": (1, 1),
    "int16": (2, 2),
    "int32": (3, 4),
    "int64": (4, 8),
    "float16": (5, 2),
    "float32": (6, 4),
    "float64": (7, 8),
    "complex32": (8, 4),
    "complex64": (9, 8),
    "complex128": (10, 16),
    "bool": (11, 1),
    "qint8": (12, 1),
    "quint8": (13, 1),
    "qint32": (14, 4),
    "bfloat16": (15, 2),
    "quint4x2": (16, 1),
    "quint2x4": (17, 1),
    "bits16": (22, 2),
    "float8_e5m2": (23, 1),
    "float8_e4m3fn": (24, 1),
    "float8_e5m2fnuz": (25, 1),
    "float8_e4m3fnuz": (26, 1),
    "uint16": (27, 2),
    "uint32": (28, 4),
    "uint64": (29, 8),
}
"""By PyTorch's name: ExecuTorch's `ScalarType`, and the bytes of one element."""

_NAMES = {code: name for name, (code, _) in DTYPES.items()}
_MAGIC = b"CLV1"
_NONE, _TENSOR = 0, 1
_NUMBERS = {2: (int, "<q"), 3: (float, "<d"), 4: (bool, "<?")}


class Tensor(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    data: bytes


Value = Tensor | int | float | bool | None


def dtype_named(code: int) -> str:
    if code not in _NAMES:
        raise ValueError(f"the tensor type {code} is unknown")
    return _NAMES[code]


def encode(values: Sequence[Value]) -> bytes:
    parts = [_MAGIC, struct.pack("<I", len(values))]
    for value in values:
        if value is None:
            parts.append(bytes([_NONE]))
        elif isinstance(value, Tensor):
            rank, code = len(value.shape), DTYPES[value.dtype][0]
            head = struct.pack(f"<BBI{rank}qQ", _TENSOR, code, rank, *value.shape, len(value.data))
            parts += [head, value.data]
        else:
            tag = next(tag for tag, (kind, _) in _NUMBERS.items() if type(value) is kind)
            parts += [bytes([tag]), struct.pack(_NUMBERS[tag][1], value)]
    return b"".join(parts)


def decode(content: bytes) -> list[Value]:
    """Raises `ValueError` if it is damaged."""
    file = io.BytesIO(content)
    if file.read(len(_MAGIC)) != _MAGIC:
        raise ValueError("it is not a file of values")
    try:
        return [_next_value(file) for _ in range(*_read(file, "<I"))]
    except (struct.error, KeyError, OverflowError):
        raise ValueError("it is truncated or damaged") from None


def _next_value(file: io.BytesIO) -> Any:
    (tag,) = _read(file, "<B")
    if tag != _TENSOR:
        return None if tag == _NONE else _read(file, _NUMBERS[tag][1])[0]
    code, rank = _read(file, "<BI")
    *shape, length = _read(file, f"<{rank}qQ")
    tensor = Tensor(dtype_named(code), tuple(shape), file.read(length))
    if len(tensor.data) != math.prod(shape) * DTYPES[tensor.dtype][1]:
        raise ValueError("it is truncated or damaged")
    return tensor


def _read(file: io.BytesIO, layout: str) -> tuple[Any, ...]:
    return struct.unpack(layout, file.read(struct.calcsize(layout)))
