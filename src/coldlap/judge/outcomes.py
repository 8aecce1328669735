"""The one gate, by which `run`, `compare`, `changes`, `bisect` and `report` exit with 3."""

from collections.abc import Iterable
from typing import NamedTuple


class Gate(NamedTuple):
    fail_if_slower: bool = False
    fail_if_unsure: bool = False

    def fails(self, outcomes: Iterable[str]) -> bool:
        """Takes the verdicts of comparisons and changes, and the outcomes of requirements."""
        failing = {"broken": True, "slower": self.fail_if_slower, "unsure": self.fail_if_unsure}
        return any(map(failing.get, outcomes))
