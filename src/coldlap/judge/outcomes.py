"""The one decision on a command's exit status."""

from collections.abc import Iterable
from typing import NamedTuple

DONE, JOB_FAILED, WRONG_INPUT, SLOWER = 0, 1, 2, 3


class Gate(NamedTuple):
    fail_if_slower: bool = False
    fail_if_unsure: bool = False
    has_requirements: bool = False

    def status(self, outcomes: Iterable[str]) -> int:
        """Takes verdicts, the outcomes of requirements, `failed` and `unmeasured`.

        `failed` is the failure of the command's own job. `unmeasured` is something that the answer
        should have covered and does not, so no gate that was asked for can pass.
        """
        found = set(outcomes)
        if "failed" in found or ("unmeasured" in found and any(self)):
            return JOB_FAILED
        failing = {"broken": True, "slower": self.fail_if_slower, "unsure": self.fail_if_unsure}
        return SLOWER if any(map(failing.get, found)) else DONE
