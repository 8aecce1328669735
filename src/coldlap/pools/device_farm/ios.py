"""Takes the launch script of a desk iPhone to an iPhone in Device Farm."""

from collections.abc import Sequence
from hashlib import sha256

from coldlap.core.job import Workload
from coldlap.core.lap import Lap
from coldlap.pools.device_farm.artifacts import Output
from coldlap.pools.device_farm.cargo import Cargo, Step
from coldlap.pools.device_farm.parcel import Parcel, members_of
from coldlap.pools.device_farm.settings import Settings
from coldlap.pools.iphone.app import app_of
from coldlap.pools.iphone.launch import SCRIPT, read_launch, read_phone, variables, work_key


def cargo_for(pool: Settings, batch: Sequence[Workload]) -> Cargo:
    cargo = Cargo(host=f"ios_test_host: {pool.test_host or 'macos_sequoia'}")
    cargo.package[SCRIPT.name] = SCRIPT
    distinct = {work_key(workload): workload for workload in batch}
    steps = {key: _load(cargo, pool, workload) for key, workload in distinct.items()}
    cargo.steps = [steps[work_key(workload)] for workload in batch]
    return cargo


def read_lap(pool: Settings, workload: Workload, output: Output) -> Lap:
    return read_launch(output.text, workload, pool.cooldown)


def fingerprint(output: Output) -> dict[str, str]:
    return read_phone(output.text).fingerprint


def _load(cargo: Cargo, pool: Settings, workload: Workload) -> Step:
    """Adds the workload's files to the package, and its variables to the spec."""
    app, program, key = app_of(workload.build), workload.program, work_key(workload)
    values = variables(workload, pool.cooldown, pool.lap_timeout_s)
    for name, path in (("PROGRAM", program.path), ("TOKENIZER", program.tokenizer)):
        if path:
            values[name] = f"files/{values[f'{name}_SHA256']}"
            cargo.package[values[name]] = path
    plan = f"files/{sha256(app.xctestrun).hexdigest()}"
    cargo.package[plan] = app.xctestrun
    # Device Farm has signed the app, and its hosts hold no identity with which to sign it again.
    values |= {"XCTESTRUN": plan, "SIGN": "", "WORK": f"$PWD/work/{key}"}
    values |= {"UDID": "$DEVICEFARM_DEVICE_UDID", "APP": "$DEVICEFARM_APP_PATH"}
    exports = " ".join(f'{name}="{value}"' for name, value in values.items())
    cargo.prepare.append(f"launch_{key}=({exports})")
    content = members_of(app.path, f"Payload/{app.path.name}/") if app.path.is_dir() else app.path
    command = f'env "${{launch_{key}[@]}}" bash {SCRIPT.name}'
    return Step(command, Parcel("IOS_APP", ".ipa", content), workload.build.sha256)
