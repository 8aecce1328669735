"""A program that someone else exported: its files, and the inputs that come with it."""

import shutil
from pathlib import Path

from coldlap.core.inputs import Origin
from coldlap.core.program import Program
from coldlap.export.cache import PTE
from coldlap.export.weights import weights_of
from coldlap.inputs import bundle
from coldlap.inputs.arrays import as_declared
from coldlap.runners.layout import methods_of, opened
from coldlap.runners.values import decode, encode

# A method is told by its place in the program, since its name may be no name for a file.
_BUNDLED, _EXPECTED, _TRIED = "bundled-{}.clv", "expected-{}.clv", "tried-{}.clv"


def copy_given(source: Path, folder: Path) -> None:
    """Puts the program in `folder`, with its weights and a bundle's test cases beside it."""
    for index, weights in enumerate(weights_of(source)):
        shutil.copyfile(weights, folder / f"weights-{index}.ptd")
    if not bundle.is_bundle(source):
        shutil.copyfile(source, folder / PTE)
        return
    with opened(source) as (_, content):
        (folder / PTE).write_bytes(content)
    cases = bundle.cases_in(source)
    for index, method in enumerate(methods_of(source).values()):
        if case := cases.get(method.name):
            (folder / _BUNDLED.format(index)).write_bytes(encode(case.inputs))
            (folder / _EXPECTED.format(index)).write_bytes(encode(case.expected))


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
