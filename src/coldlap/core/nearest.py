"""The name that someone meant to type, as against another word that merely looks a bit like it."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher

_PARTS = re.compile(r"[^\W_]+")


def nearest(name: str, valid: Iterable[str]) -> str | None:
    """`wieghts` is a slip for `weights`. `profile` is none for `reproduce`, nor `q4` for `fp32`."""
    typed = name.casefold()
    close = [each for each in sorted(valid) if _is_a_slip(typed, each.casefold())]
    return max(
        close, key=lambda each: SequenceMatcher(None, typed, each.casefold()).ratio(), default=None
    )


def _is_a_slip(typed: str, name: str) -> bool:
    parts = _PARTS.findall(name)[:20]
    runs = {"".join(parts[a:b]) for a in range(len(parts)) for b in range(a + 1, len(parts) + 1)}
    whole, typed = "".join(parts), "".join(_PARTS.findall(typed))
    # Some of its words are enough, as `memory` is for `memory_gb`, and so is its start.
    if len(typed) >= 3 and (typed in runs or whole.startswith(typed)):
        return True
    is_long_word = whole.isalpha() and len(whole) >= 6 and typed[:3] == whole[:3]
    if _edits(typed, whole) <= (2 if is_long_word else 1):
        return True
    return len(typed) >= 6 and any(_edits(typed, run) <= 1 for run in runs)


def _swap(typed: str, meant: str) -> int:
    """Another digit names another thing, as in int4 and int8, unless it is the next key."""
    if typed.isdecimal() and meant.isdecimal() and abs(int(typed) - int(meant)) > 1:
        return 3
    return int(typed != meant)


def _edits(one: str, other: str) -> int:
    """Letters added, dropped, replaced, or swapped with a neighbour. Past two, just three."""
    if abs(len(one) - len(other)) > 2:
        return 3
    table = [list(range(i, i + len(other) + 1)) for i in range(len(one) + 1)]
    for i, a in enumerate(one, 1):
        for j, b in enumerate(other, 1):
            ways = [table[i - 1][j] + 1, table[i][j - 1] + 1, table[i - 1][j - 1] + _swap(a, b)]
            if i > 1 and j > 1 and (a, one[i - 2]) == (other[j - 2], b):
                ways.append(table[i - 2][j - 2] + 1)
            table[i][j] = min(ways)
    return table[-1][-1]
