"""A program that someone else exported: its header, its weights and the inputs that it brings."""

import math
import shutil
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from coldlap.core.errors import InputError
from coldlap.core.inputs import Origin
from coldlap.core.program import PTE, Program
from coldlap.inputs.arrays import as_declared, row_by_row
from coldlap.runners import schemas
from coldlap.runners.layout import methods_of, opened, value_at
from coldlap.runners.schemas import listed
from coldlap.runners.values import DTYPES, Tensor, Value, decode, dtype_named, encode
from coldlap.system.files import sha256_of

Keys = dict[str, tuple[int, ...] | None]
"""Each key with the type and sizes of its tensor. A back end's own data has neither."""

_EXTERNAL = 1
_XNNPACK_HEADER = struct.Struct("<4x4s2xI")
_WEIGHTS_HEADER = struct.Struct("<8x4s4x16xQQ")
# A method is told by its place in the program, since its name may be no name for a file.
_BUNDLED, _EXPECTED, _TRIED = "bundled-{}.clv", "expected-{}.clv", "tried-{}.clv"
_EXTENDED = struct.Struct("<4sIQQQ")


def require_program(path: Path) -> None:
    """Refuses a file that is not a whole program, or that lacks the `.ptd` files that it needs."""
    try:
        with path.open("rb") as file:
            head = file.read(8 + _EXTENDED.size)
        size = path.stat().st_size
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if cause := _fault(head, size) or _damage(path):
        raise InputError(f"{path} {cause}. Export or copy it again.")


def weights_of(program: Path) -> list[Path]:
    """The files beside a program that it needs, whatever their names."""
    wanted = _external_keys(program)
    held, faults = {}, []
    for path in sorted(program.parent.glob("*.[pP][tT][dD]")):
        try:
            held[path] = _keys_in(path)
        except (ValueError, OSError):
            faults.append(path.name)
    wanted |= _keys_of_other_backends(program, held)
    chosen: list[Path] = []
    missing = dict(wanted)
    while missing:
        gives = {path: _matching(missing, keys) for path, keys in held.items()}
        if not (best := max(gives.values(), key=len, default=None)):
            raise _missing(program, missing, faults)
        chosen.append(_one_of(program, [path for path in gives if gives[path] == best]))
        missing = {key: layout for key, layout in missing.items() if key not in best}
    return chosen


def copy_given(source: Path, folder: Path) -> None:
    """Puts the program in `folder`, with its weights and a bundle's test cases beside it."""
    for index, weights in enumerate(weights_of(source)):
        shutil.copyfile(weights, folder / f"weights-{index}.ptd")
    if not _is_bundle(source):
        shutil.copyfile(source, folder / PTE)
        return
    with opened(source) as (_, content):
        (folder / PTE).write_bytes(content)
    cases = _cases_in(source)
    for index, method in enumerate(methods_of(source).values()):
        for name, values in zip((_BUNDLED, _EXPECTED), cases.get(method.name, ()), strict=False):
            (folder / name.format(index)).write_bytes(encode(values))


def sample_of(program: Program, method: str) -> tuple[Path, Origin] | None:
    """The inputs that a bundle carried, or else those that ran when the program was checked."""
    if path := _companion(program, _BUNDLED, method):
        return path, "bundle"
    path = _companion(program, _TRIED, method)
    return (path, "generated") if path else None


def expected_outputs(program: Program, method: str) -> bytes | None:
    if not (path := _companion(program, _EXPECTED, method)):
        return None
    expected, slots = decode(path.read_bytes()), methods_of(program.path)[method].outputs
    pairs = zip(expected, slots[-len(expected) :], strict=False)
    return encode([as_declared(value, slot) for value, slot in pairs]) if expected else None


def _companion(program: Program, pattern: str, method: str) -> Path | None:
    name = pattern.format(list(methods_of(program.path)).index(method))
    return program.path.with_name(name) if name in program.companions else None


def _fault(head: bytes, size: int) -> str | None:
    if not size:
        return "is empty"
    if head.startswith(b"version https://git-lfs"):
        return "is a Git LFS pointer, not the program (`git lfs pull` fetches it)"
    if head[4:6] not in (b"ET", b"BP"):
        return "is not an ExecuTorch program"
    if len(head) < 8 + _EXTENDED.size:
        return f"is truncated: it has only {size} bytes"
    magic, length, program_bytes, segments_at, segment_bytes = _EXTENDED.unpack_from(head, 8)
    # A program with no weights has no such header, and an older one has no size of its segments.
    whole = max(program_bytes, segments_at + (segment_bytes if length >= _EXTENDED.size else 0))
    if magic == b"eh00" and size < whole:
        return f"is truncated: it has {size} of {whole} bytes"
    return None


def _damage(path: Path) -> str | None:
    try:
        methods_of(path)
        weights_of(path)
        if _is_bundle(path):
            _cases_in(path)
    except ValueError:
        return "is truncated or damaged"
    return None


def _external_keys(program: Path) -> Keys:
    """The weights that a program's own kernels and XNNPACK will look for outside it."""
    keys: Keys = {}
    with opened(program) as (root, content):
        for plan in listed(root, "ExecutionPlan"):
            keys |= dict(_external_tensors(plan))
            for delegate in listed(plan, "Delegates"):
                if delegate.Id() == b"XnnpackBackend":
                    keys |= dict.fromkeys(_xnnpack_keys(root, content, delegate.Processed()))
        inside = {each.Key().decode() for each in listed(root, "NamedData")}
    return {key: layout for key, layout in keys.items() if key not in inside}


def _keys_in(path: Path) -> Keys:
    with schemas.mapped(path) as content:
        magic, segments_at, segment_bytes = _WEIGHTS_HEADER.unpack_from(content)
        if magic != b"FH01" or len(content) < segments_at + segment_bytes:
            raise ValueError("it is truncated or damaged")
        root = schemas.generated(schemas.WEIGHTS).FlatTensor.GetRootAs(content)
        return {
            each.Key().decode(): each.TensorLayout() and _layout(each.TensorLayout())
            for each in listed(root, "NamedData")
        }


def _external_tensors(plan: Any) -> Iterator[tuple[str, tuple[int, ...]]]:
    for index in range(plan.ValuesLength()):
        kind, value = value_at(plan, index)
        extra = value.ExtraTensorInfo() if kind == "Tensor" else None
        if extra and extra.Location() == _EXTERNAL:
            yield extra.FullyQualifiedName().decode(), _layout(value)


def _xnnpack_keys(root: Any, content: Any, reference: Any) -> list[str]:
    if reference.Location():
        (segments_at,) = struct.unpack_from("<Q", content, 24)
        at = segments_at + root.Segments(reference.Index()).Offset()
    else:
        content, at = schemas.bytes_of(root.BackendDelegateData(reference.Index()), "Data"), 0
    magic, graph_at = _XNNPACK_HEADER.unpack_from(content, at)
    if magic != b"XH00":
        return []
    graph = schemas.generated(schemas.XNNPACK).XNNGraph.GetRootAs(content, at + graph_at)
    return [key.decode() for each in listed(graph, "ConstantData") if (key := each.NamedKey())]


def _keys_of_other_backends(program: Path, held: dict[Path, Keys]) -> Keys:
    """The keys of each file whose keys the program all mentions, as their formats are unknown."""
    with opened(program) as (root, content):
        plans = listed(root, "ExecutionPlan")
        if all(each.Id() == b"XnnpackBackend" for p in plans for each in listed(p, "Delegates")):
            return {}
        inside = {each.Key().decode() for each in listed(root, "NamedData")}
        mentioned = (k for k in held.values() if all(content.find(n.encode()) >= 0 for n in k))
        return dict.fromkeys(key for keys in mentioned for key in keys if key not in inside)


def _layout(tensor: Any) -> tuple[int, ...]:
    return (tensor.ScalarType(), *listed(tensor, "Sizes"))


def _matching(wanted: Keys, held: Keys) -> set[str]:
    return {key for key, layout in wanted.items() if key in held and layout in (None, held[key])}


def _one_of(program: Path, files: list[Path]) -> Path:
    """Chooses by name among files with the same keys, such as two checkpoints of one model."""
    files = [path for path in files if path.stem == program.stem] or files
    if len(files) > 1 and len(set(map(sha256_of, files))) > 1:
        raise InputError(
            f"Each of {', '.join(path.name for path in files)} could hold the weights of "
            f"{program}. Name the right one {program.stem}.ptd, or move the others away."
        )
    return files[0]


def _missing(program: Path, keys: Keys, damaged: list[str]) -> InputError:
    first, *others = keys
    more = f" and {len(others)} more" if others else ""
    unread = f" {', '.join(damaged)} cannot be read, being truncated or damaged." if damaged else ""
    return InputError(
        f"{program} keeps weights in a .ptd file, and none beside it has {first!r}{more}.{unread} "
        f"Put the .ptd that was exported with it in {program.parent}."
    )


def _is_bundle(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(6)[4:] == b"BP"


def _cases_in(path: Path) -> dict[str, list[list[Value]]]:
    """The inputs and expected outputs of each method's first test case in a bundled program."""
    with schemas.mapped(path) as content:
        root = schemas.generated(schemas.BUNDLE).BundledProgram.GetRootAs(content)
        return {
            suite.MethodName().decode(): [
                list(map(_bundled_value, listed(suite.TestCases(0), field)))
                for field in ("Inputs", "ExpectedOutputs")
            ]
            for suite in listed(root, "MethodTestSuites")
            if suite.TestCasesLength()
        }


def _bundled_value(holder: Any) -> Value:
    kind, value = schemas.member(schemas.generated(schemas.BUNDLE), "ValueUnion", holder)
    if kind != "Tensor":
        number: Value = getattr(value, f"{kind}Val")()
        return number
    dtype, shape = dtype_named(value.ScalarType()), tuple(listed(value, "Sizes"))
    # A bundle holds a tensor's whole storage, which is longer if the tensor is a slice.
    data = schemas.bytes_of(value, "Data")[: math.prod(shape) * DTYPES[dtype][1]]
    return row_by_row(Tensor(dtype, shape, data), listed(value, "DimOrder") or range(len(shape)))
