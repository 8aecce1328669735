"""Runs one of a lab's flows in this process."""

import inspect
from collections.abc import Mapping
from typing import Any

from coldlap.core.errors import ColdlapError, InputError
from coldlap.core.result import Run
from coldlap.lab.flows import PACKAGED, flow_file, needs_server
from coldlap.lab.lab import Lab
from coldlap.orchestrate.session import session
from coldlap.store.home import Home


class RunFailedError(ColdlapError):
    def __init__(self, run: Run) -> None:
        failed = run.failed
        listed = "".join(f"\n{each.title}: {' '.join(each.reasons)}" for each in failed[:5])
        super().__init__(f"{len(failed)} of {len(run.results)} jobs failed.{listed}")
        self.run = run


def run_flow(lab: Lab, home: Home, name: str, parameters: Mapping[str, Any]) -> Any:
    """What the flow returns. A parameter that is None is left to the flow's default."""
    file = flow_file(lab, name)
    given = {key: value for key, value in parameters.items() if value is not None}
    with session(home, lab, start_server=needs_server(file)) as api:
        from prefect.exceptions import Abort

        from coldlap.orchestrate.context import current_flow_run
        from coldlap.orchestrate.labflows import load_flow

        flow = load_flow(lab, name)
        takes = inspect.signature(flow.fn).parameters
        takes_any = any(each.kind is each.VAR_KEYWORD for each in takes.values())
        if (absent := given.keys() - takes.keys()) and not takes_any:
            raise InputError(
                f"The flow in {file} has no parameter {', '.join(sorted(absent))}. Add it as in "
                f"{PACKAGED / file.name}, or delete the file to use that one."
            )
        try:
            return flow(**given) if api or current_flow_run() else flow.fn(**given)
        except Abort as abort:
            raise abort.__cause__ or abort from None
