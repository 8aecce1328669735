"""Takes the launch script of a desk iPhone to an iPhone in Device Farm."""

from collections.abc import Sequence
from hashlib import sha256

from coldlap.core.job import Workload
from coldlap.core.lap import Lap
from coldlap.pools.device_farm.artifacts import Output
from coldlap.pools.device_farm.ios_app import one_app_for
from coldlap.pools.device_farm.package import Package
from coldlap.pools.device_farm.settings import FromAddedBundle, Settings
from coldlap.pools.device_farm.upload_file import UploadFile
from coldlap.pools.iphone.launch import SCRIPT, read_launch, read_phone, variables, work_key


def package_for(pool: Settings, batch: Sequence[Workload]) -> Package:
    app, plans = one_app_for([each.build for each in batch], isinstance(pool, FromAddedBundle))
    host = f"ios_test_host: {pool.test_host or 'default'}"
    package = Package(host, UploadFile("IOS_APP", ".ipa", app))
    package.files[SCRIPT.name] = SCRIPT
    for workload in {work_key(workload): workload for workload in batch}.values():
        _add(package, pool, workload, plans[workload.build.sha256])
    package.laps = [f'env "${{launch_{work_key(each)}[@]}}" bash {SCRIPT.name}' for each in batch]
    return package


def read_lap(pool: Settings, workload: Workload, output: Output) -> Lap:
    return read_launch(output.text, workload, pool.cooldown)


def fingerprint(output: Output) -> dict[str, str]:
    return read_phone(output.text).fingerprint


def _add(package: Package, pool: Settings, workload: Workload, xctestrun: bytes) -> None:
    """Adds the workload's files to the package, and its variables to the spec."""
    program, key = workload.program, work_key(workload)
    values = variables(workload, pool.cooldown, pool.lap_timeout_s)
    for name, path in (("PROGRAM", program.path), ("TOKENIZER", program.tokenizer)):
        if path:
            values[name] = f"files/{values[f'{name}_SHA256']}"
            package.files[values[name]] = path
    plan = f"files/{sha256(xctestrun).hexdigest()}"
    package.files[plan] = xctestrun
    # Device Farm has signed the app, and its hosts hold no identity with which to sign it again.
    values |= {"XCTESTRUN": plan, "SIGN": "", "WORK": f"$PWD/work/{key}"}
    values |= {"UDID": "$DEVICEFARM_DEVICE_UDID", "APP": "$DEVICEFARM_APP_PATH"}
    exports = " ".join(f'{name}="{value}"' for name, value in values.items())
    package.prepare.append(f"launch_{key}=({exports})")
