"""Reads from a `.pte` what the runtime's metadata does not tell. Child processes import this too.

The file is a FlatBuffer of ExecuTorch's `program.fbs`, whose fields keep their places for good.
The Python classes that the wheel generates from it cannot read nested tables.
"""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any

_PLANS = 1
_NAME, _VALUES, _INPUTS, _DELEGATES = 0, 2, 3, 7
_SCALARS = {2: "<q", 3: "<?", 4: "<d"}


def backends_of(path: Path) -> list[str]:
    """Raises `ValueError` if the file is damaged."""
    with _plans(path) as plans:
        return sorted({each.text(_NAME) for plan in plans for each in plan.tables(_DELEGATES)})


def traced_value(path: Path, method: str, index: int) -> Any:
    """An input that is a number, which must be the one that it was exported with. Else None."""
    with _plans(path) as plans:
        plan = next(plan for plan in plans if plan.text(_NAME) == method)
        value = plan.tables(_VALUES)[plan.read("<i", plan.items(_INPUTS)[index])]
        if not (layout := _SCALARS.get(value.scalar(0, "<B"))):
            return None
        return _Table(value.data, value.field(1)).scalar(0, layout)


@contextmanager
def _plans(path: Path) -> Iterator[list["_Table"]]:
    with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as data:
        try:
            yield _Table(data, 0).tables(_PLANS)
        except (struct.error, IndexError) as error:
            raise ValueError(error) from None


class _Table:
    def __init__(self, data: mmap, pointer: int) -> None:
        self.data = data
        self._at = self._follow(pointer)
        self._slots = self._at - self.read("<i", self._at)

    def read(self, layout: str, at: int) -> Any:
        return struct.unpack_from(layout, self.data, at)[0]

    def field(self, number: int) -> int:
        """Where it lies, or 0 if it has its default."""
        slot = 4 + 2 * number
        offset = self.read("<H", self._slots + slot) if slot < self.read("<H", self._slots) else 0
        return offset and self._at + offset

    def scalar(self, number: int, layout: str) -> Any:
        at = self.field(number)
        return self.read(layout, at) if at else struct.unpack_from(layout, bytes(8))[0]

    def items(self, number: int, size: int = 4) -> range:
        if not (at := self.field(number)):
            return range(0)
        start = self._follow(at) + 4
        end = start + size * self.read("<I", start - 4)
        if end > len(self.data):
            raise IndexError("a list runs past the end of the file")
        return range(start, end, size)

    def tables(self, number: int) -> list["_Table"]:
        return [_Table(self.data, at) for at in self.items(number)]

    def text(self, number: int) -> str:
        span = self.items(number, size=1)
        return self.data[span.start : span.stop].decode()

    def _follow(self, pointer: int) -> int:
        return pointer + int(self.read("<I", pointer))
