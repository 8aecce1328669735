"""Takes the lap script of a desk phone to an Android phone in Device Farm."""

from collections.abc import Sequence
from pathlib import Path

from coldlap.core.errors import InputError
from coldlap.core.job import Workload
from coldlap.core.lap import Lap
from coldlap.pools.device_farm.artifacts import Output
from coldlap.pools.device_farm.package import Package
from coldlap.pools.device_farm.settings import Settings
from coldlap.pools.device_farm.upload_file import UploadFile
from coldlap.pools.shell.batch import (
    Batch,
    DeviceFile,
    files_for,
    run_command,
    settings_text,
    stop_command,
)
from coldlap.pools.shell.readings import Tags, read_identity
from coldlap.pools.shell.transcript import read_laps

_ADB = "bash android.sh"


def package_for(pool: Settings, batch: Sequence[Workload]) -> Package:
    if pool.apk and not pool.apk.is_file():
        raise InputError(f"The pool {pool.name} names the apk {pool.apk}, which does not exist.")
    app = UploadFile("ANDROID_APP", ".apk", pool.apk) if pool.apk else None
    package = Package(host=f"android_test_host: {pool.test_host or 'default'}", app=app)
    package.files["android.sh"] = Path(__file__).with_name("android.sh")
    commands = [f"{_ADB} root"] if pool.root else []
    for workload in batch:
        settings = DeviceFile.of("settings", settings_text(Batch(pool, [workload])).encode())
        for file in (*files_for(pool.system, workload), settings):
            package.files[f"files/{file.sha256}"] = file.content
            path = f"{pool.home}/{file.path}"
            commands.append(f"{_ADB} push files/{file.sha256} {path} {file.sha256}")
        package.laps.append(f'{_ADB} shell "{run_command(pool, settings.path)}"')
    package.prepare = list(dict.fromkeys(commands))
    package.clean_up = [f'{_ADB} shell "{stop_command(pool)} && rm -rf {pool.home}"']
    return package


def read_lap(pool: Settings, workload: Workload, output: Output) -> Lap:
    [lap] = read_laps(output.text, Batch(pool, [workload]), output.started_at)
    return lap


def fingerprint(output: Output) -> dict[str, str]:
    return read_identity(Tags(output.text)).device.fingerprint
