"""Makes what a device needs for a job's laps: its inputs, and the outputs that it must give."""

import hashlib
import logging
import sys
from collections.abc import Iterator
from pathlib import Path

from coldlap.core.base import digest
from coldlap.core.errors import InputError, ProgramError
from coldlap.core.inputs import Expected, Inputs, Origin
from coldlap.core.job import Job, Workload
from coldlap.core.lease import Claim
from coldlap.core.program import Program
from coldlap.core.result import Result
from coldlap.core.runtime import INSTALLED, Build, RuntimeSpec
from coldlap.export.given import expected_outputs, sample_of
from coldlap.inputs import files, fitting
from coldlap.inputs.arrays import all_ones, as_declared, generated, resized
from coldlap.lab.feeds import runner_obstacle
from coldlap.lab.needs import require_support
from coldlap.pools.host.driver import hold_host
from coldlap.pools.host.lap import run_laps
from coldlap.pools.host.settings import Settings
from coldlap.runners.base import runner_of
from coldlap.runners.layout import Method, methods_of
from coldlap.runners.values import Tensor, Value, decode, encode
from coldlap.runtimes.python import resolve_python
from coldlap.store.home import Home
from coldlap.system.files import replacing

log = logging.getLogger(__name__)

_WAIT_S = 4 * 3600
_VARIES = b"varies"
_CHECKSUM_BYTES = 32


def workload_of(home: Home, job: Job, program: Program) -> Workload:
    """What a job's laps run and are fed. Raises `InputError` if that does not fit the program."""
    assert job.runner, "every planned job has a runner"
    assert job.build, "only a resolved plan can be measured"
    workload = Workload(
        program=program,
        build=job.build,
        runner=job.runner,
        params=job.params,
        context_tokens=job.context_tokens,
        load_mode=job.load_mode,
    )
    if not (methods := methods_of(program.path)):
        return workload
    method, runner = fitting.method_named(methods, job.feed.method), runner_of(workload)
    require_support(job.build, runner, program)
    workload = workload.but(method=method.name)
    if program.tokenizer:
        return workload
    if obstacle := runner_obstacle(runner, method, bool(program.data)):
        raise ProgramError(obstacle)
    if not runner.abilities.inputs:
        return workload
    fitting.require_shapes(method, job.feed.shapes)
    values, origin = _values(home, job, program, method)
    for index, shape in job.feed.shapes.items():
        if isinstance(value := values[index], Tensor) and value.shape != shape:
            # A bundle's expected outputs are not those of other inputs.
            values[index], origin = resized(value, shape), "model" if origin == "bundle" else origin
    path = files.keep(home, encode(list(map(as_declared, values, method.inputs))))
    return workload.but(inputs=_inputs(path, method, values, origin))


def stored_workload(home: Home, result: Result, program: Program, build: Build) -> Workload:
    """A result's workload with its very inputs, which were ones if it recorded none."""
    assert result.runner, "every result with a program and a build has a runner"
    workload = Workload(
        program=program,
        build=build,
        runner=result.runner,
        params=result.params,
        context_tokens=result.context_tokens,
        load_mode=result.load_mode,
    )
    if not (methods := methods_of(program.path)):
        return workload
    method = fitting.method_named(methods, result.method)
    if not result.method and "forward" not in methods:
        method = next(iter(methods.values()))
    workload = workload.but(method=method.name)
    if program.tokenizer or not runner_of(workload).abilities.inputs:
        return workload
    if not result.inputs_sha256:
        path = files.keep(home, encode(all_ones(method.inputs)))
    elif found := files.find(home, result.inputs_sha256):
        path = found
    elif content := _made_again(result, program, method):
        path = files.keep(home, content)
    else:
        raise InputError(
            f"The inputs {result.inputs_sha256[:12]} of {result.title} are damaged or not on this "
            "machine. Measure it anew with `coldlap run`."
        )
    values = decode(path.read_bytes())
    return workload.but(inputs=_inputs(path, method, values, result.inputs_origin or "generated"))


def with_expected_outputs(home: Home, job: Job, workload: Workload) -> Workload:
    """Adds the outputs to expect. Call it before the lease, as the host may run the program."""
    expected = _expected(home, job, workload)
    return workload.but(expected=expected, outputs=expected.outputs is not None)


def described(result: Result, workload: Workload) -> Result:
    """The result with the method and the inputs of its laps."""
    result = result.but(method=workload.method)
    method = methods_of(workload.program.path).get(workload.method)
    if workload.program.tokenizer or not method:
        return result
    inputs = workload.inputs
    types = inputs.types if inputs else tuple(map(fitting.type_of, method.inputs))
    largest = (
        index
        for index, (fed, slot) in enumerate(zip(types, method.inputs, strict=True))
        if slot.dynamic and fed.shape == slot.shape
    )
    return result.but(
        inputs=types,
        inputs_sha256=inputs and inputs.sha256,
        inputs_origin=inputs.origin if inputs else "runner",
        inputs_at_bound=tuple(largest),
    )


def remarks_on(result: Result) -> Iterator[str]:
    """What a reader would not expect of its inputs and outputs."""
    # A model's file names its dynamic sizes, and the parameters then say which was measured.
    is_given = result.program and not result.program.sample_inputs
    for index in result.inputs_at_bound if is_given else ():
        yield (
            f"Input {index} is dynamic, and was fed at its upper bound, {result.inputs[index]}. "
            f"Measure the shape that you will use with --shape {index}=SIZES."
        )
    if result.output.unchecked:
        yield f"Its outputs are unchecked: {result.output.unchecked}. Check them in your own app."


def _values(home: Home, job: Job, program: Program, method: Method) -> tuple[list[Value], Origin]:
    model = job.export.model
    if job.feed.file:
        return fitting.given_inputs(home, job.feed.file, method, program.check.input_names), "file"
    if model.inputs and not (program.sample_inputs and method.name == "forward"):
        return fitting.declared_inputs(model, job.params, method), "model"
    return _own_values(program, method)


def _own_values(program: Program, method: Method) -> tuple[list[Value], Origin]:
    if program.sample_inputs and method.name == "forward":
        return decode(program.sample_inputs.read_bytes()), "model"
    if sample := sample_of(program, method.name):
        return decode(sample[0].read_bytes()), sample[1]
    return generated(method.inputs), "generated"


def _made_again(result: Result, program: Program, method: Method) -> bytes | None:
    """The file of a result's inputs, if they were the program's own."""
    values = [
        resized(value, fed.shape) if isinstance(value, Tensor) else value
        for value, fed in zip(_own_values(program, method)[0], result.inputs, strict=False)
    ]
    content = encode(list(map(as_declared, values, method.inputs)))
    return content if hashlib.sha256(content).hexdigest() == result.inputs_sha256 else None


def _inputs(path: Path, method: Method, values: list[Value], origin: Origin) -> Inputs:
    types = tuple(map(fitting.type_of, method.inputs, values))
    return Inputs(path=path, sha256=path.name, types=types, origin=origin)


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
    """The host's outputs, computed once for a program and its inputs, and again if damaged."""
    program, inputs = workload.program, workload.inputs
    build = resolve_python(RuntimeSpec(name=INSTALLED, python=Path(sys.executable)))
    params = {"threads": 1}
    if program.tokenizer:
        params |= {"prompt_tokens": int(workload.params["prompt_tokens"]), "new_tokens": 1}
    fed = (workload.method, inputs and inputs.sha256, params)
    key = digest(build.sha256, program.sha256, sorted(program.data.values()), fed)
    path = home.path / files.FOLDER / f"{key}.outputs"
    stored = path.read_bytes() if path.exists() else b""
    if stored == _with_checksum(key, outputs := stored[:-_CHECKSUM_BYTES]):
        path.touch()
        return outputs
    log.info("Running %s on the host, to know its outputs", program.model)
    here = workload.but(build=build, runner="python", params=params, load_mode=None, outputs=True)
    here = here.but(context_tokens=0)
    pool = Settings(name="host", kind="host", warmup_s=0, lap_s=0)
    with hold_host(home, Claim(holder=f"the outputs of {program.model}"), _WAIT_S):
        first, second = (run_laps(pool, [here])[0].outputs or b"" for _ in range(2))
    outputs = first if first == second else _VARIES
    with replacing(path) as scratch:
        scratch.write_bytes(_with_checksum(key, outputs))
    return outputs


def _with_checksum(key: str, outputs: bytes) -> bytes:
    return outputs + hashlib.sha256(key.encode() + outputs).digest()
