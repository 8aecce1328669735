"""Reads a YAML file into plain values, and remembers the line of each."""

import math
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from coldlap.core.errors import InputError
from coldlap.system.text import read_text

MAX_BYTES = 2**18
MAX_DEPTH = 20
MAX_VALUES = 50_000
"""Counted after aliases are expanded."""

_STRAYS = {
    "\0": "Save it as UTF-8.",
    "\t": "Indent with spaces.",
    "\N{NO-BREAK SPACE}": "It has no-break spaces, as from a web page. Make them plain ones.",
    "```": "Remove the lines of ```.",
}
_ANY_MEND = "Check indents, quotes and colons."
_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}

Where = tuple[str | int, ...]


class YamlFile:
    def __init__(self, path: Path, arguments: str | None = None) -> None:
        """`arguments` is the key whose values go to a user's function. No schema gives their
        types, so the way that each is written decides.
        """
        self.path, self._arguments = path, arguments
        self._lines: dict[Where, int] = {}
        self._count = 0
        root = self._compose()
        if not isinstance(root, MappingNode):
            found = "is empty" if root is None else "is not a mapping"
            raise InputError(f"{path}:1: the file {found}. Write `key: value` lines, or remove it.")
        self.data: dict[str, Any] = self._plain(root, ())

    def line_of(self, where: Where) -> int | None:
        return self._lines.get(where)

    def _compose(self) -> Node | None:
        text = read_text(self.path, MAX_BYTES)
        try:
            return _nodes_of(text)
        except MaxDepthExceededError:
            raise InputError(f"{self.path} nests more than {MAX_DEPTH} deep. Flatten it.") from None
        except YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
            mend = next((mend for sign, mend in _STRAYS.items() if sign in text), _ANY_MEND)
            line = mark.line + 1 if mark else 1
            raise InputError(f"{self.path}:{line}: this is not YAML: {problem}. {mend}") from None

    def _plain(self, node: Node, where: Where) -> Any:
        self._lines.setdefault(where, node.start_mark.line + 1)
        self._count += 1
        if len(where) > MAX_DEPTH or self._count > MAX_VALUES:
            raise self._error(node, f"over {MAX_DEPTH} levels or {MAX_VALUES} values. Simplify it")
        if isinstance(node, SequenceNode):
            return [self._plain(item, (*where, i)) for i, item in enumerate(node.value)]
        if isinstance(node, MappingNode):
            return self._mapping(node, where)
        tag = str(node.tag).rpartition(":")[2]
        # A family's members and merged mappings have the same keys as the top of the file.
        keys = [step for step in where if isinstance(step, str) and step not in ("models", "<<")]
        if keys[:1] == [self._arguments] and tag != "null" and not getattr(node, "style", None):
            return self._argument(node, tag)
        return _scalar(node.value, tag)

    def _argument(self, node: Node, tag: str) -> object:
        """Reads an unquoted value. Digits after a leading zero, as in 007, stay text."""
        text = node.value
        if tag not in ("int", "float") or re.fullmatch(r"0\d+", text):
            return _SWITCHES.get(text.lower(), text)
        with suppress(ValueError):
            number = int(text, 0) if tag == "int" else float(text)
            if abs(number) < math.inf:
                return number
        raise self._error(node, f"{text} is not a finite number. Write one, or quote it as text")

    def _mapping(self, node: MappingNode, where: Where) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key.value, str):
                raise self._error(key, "a key must be a plain word. Quote it")
            if key.value in own:
                raise self._error(key, f"the key {key.value!r} is given twice. Keep one")
            self._lines[(*where, key.value)] = key.start_mark.line + 1
            own[key.value] = self._plain(value, (*where, key.value))
        merged = own.pop("<<", [])
        for other in merged if isinstance(merged, list) else [merged]:
            if not isinstance(other, dict):
                raise self._error(node, "<< merges only mappings. Point it at one")
            own = other | own
        return own

    def _error(self, node: Node, message: str) -> InputError:
        return InputError(f"{self.path}:{node.start_mark.line + 1}: {message}.")


@lru_cache(maxsize=256)
def _nodes_of(text: str) -> Node | None:
    """Parsing takes most of the time of a plan, and a server reads the same files often."""
    parser = YAML(typ="safe", pure=True)
    parser.max_depth = MAX_DEPTH
    root: Node | None = parser.compose(text)
    return root


def _scalar(text: str, tag: str) -> object:
    if tag in ("null", "bool"):
        return None if tag == "null" else text.lower() == "true"
    return _number_in(text) if tag in ("int", "float") else text


def _number_in(text: str) -> int | float | str:
    """A number only if it reads back the same, so that 17.10 or a serial like 0123 stays whole.

    Where a number is wanted, pydantic still makes one of the text.
    """
    for kind in (int, float):
        with suppress(ValueError):
            if text[-1:].isdigit() and str(number := kind(text)) == text:
                return number
    return text
