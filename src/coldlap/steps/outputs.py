"""Finds the outputs that a device must give: a bundle's, or else the host's."""

import hashlib
import logging
import sys
from pathlib import Path

from coldlap.core.base import digest
from coldlap.core.errors import ProgramError
from coldlap.core.inputs import Expected
from coldlap.core.job import Job, Workload
from coldlap.core.lease import Claim
from coldlap.core.runtime import INSTALLED, RuntimeSpec
from coldlap.export.given import expected_outputs
from coldlap.inputs.kept import FOLDER
from coldlap.pools.host.driver import hold_host
from coldlap.pools.host.lap import run_laps
from coldlap.pools.host.settings import Settings
from coldlap.runners.base import runner_of
from coldlap.runtimes.python import resolve_python
from coldlap.store.home import Home
from coldlap.system.files import replacing

log = logging.getLogger(__name__)

_WAIT_S = 4 * 3600
_VARIES = b"varies"
_CHECKSUM_BYTES = 32


def with_expected_outputs(home: Home, job: Job, workload: Workload) -> Workload:
    """Call it before the device is leased, since the host may have to run the program."""
    expected = _expected(home, job, workload)
    return workload.but(expected=expected, outputs=expected.outputs is not None)


def _expected(home: Home, job: Job, workload: Workload) -> Expected:
    least_db = job.export.model.min_device_sqnr_db
    if least_db == "off" or not runner_of(workload).abilities.outputs:
        return Expected()
    is_bundled = workload.inputs and workload.inputs.origin == "bundle"
    if is_bundled and (outputs := expected_outputs(workload.program, workload.method)):
        return Expected(outputs=outputs, source="the bundle's", least_db=least_db)
    if job.pool.abilities.this_machine:
        return Expected()
    if not workload.program.check.loads:
        return Expected(unchecked="the host cannot run this program")
    try:
        outputs = _on_the_host(home, workload)
    except ProgramError as error:
        return Expected(unchecked=f"the host cannot run this program ({str(error).rstrip('.')})")
    if outputs == _VARIES:
        return Expected(unchecked="they differ between two runs on the host")
    return Expected(outputs=outputs, least_db=least_db)


def _on_the_host(home: Home, workload: Workload) -> bytes:
    """Computed once for a program and its inputs, and again if the stored copy is damaged."""
    program, inputs = workload.program, workload.inputs
    build = resolve_python(RuntimeSpec(name=INSTALLED, python=Path(sys.executable)))
    params = {"threads": 1}
    if program.tokenizer:
        params |= {"prompt_tokens": int(workload.params["prompt_tokens"]), "new_tokens": 1}
    fed = (workload.method, inputs and inputs.sha256, params)
    key = digest(build.sha256, program.sha256, sorted(program.data.values()), fed)
    path = home.path / FOLDER / f"{key}.outputs"
    stored = path.read_bytes() if path.exists() else b""
    if stored == _with_checksum(key, outputs := stored[:-_CHECKSUM_BYTES]):
        path.touch()
        return outputs
    log.info("Running %s on the host, to know its outputs", program.model)
    here = workload.but(build=build, runner="python", params=params, load_mode=None, outputs=True)
    pool = Settings(name="host", kind="host", warmup_s=0, lap_s=0)
    with hold_host(home, Claim(holder=f"the outputs of {program.model}"), _WAIT_S):
        first, second = (run_laps(pool, [here])[0].outputs or b"" for _ in range(2))
    outputs = first if first == second else _VARIES
    with replacing(path) as scratch:
        scratch.write_bytes(_with_checksum(key, outputs))
    return outputs


def _with_checksum(key: str, outputs: bytes) -> bytes:
    return outputs + hashlib.sha256(key.encode() + outputs).digest()
