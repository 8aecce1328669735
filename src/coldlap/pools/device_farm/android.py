"""Takes the lap script of a desk phone to an Android phone in Device Farm."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from coldlap.core.errors import InputError
from coldlap.core.job import Workload
from coldlap.core.lap import Lap
from coldlap.pools.device_farm.artifacts import Output
from coldlap.pools.device_farm.cargo import Cargo, Step
from coldlap.pools.device_farm.parcel import Parcel
from coldlap.pools.device_farm.settings import Settings
from coldlap.pools.shell.batch import run_command, settings_text, stop_command
from coldlap.pools.shell.files import HOME, PhoneFile, files_for, lap_files
from coldlap.pools.shell.transcript import read_device, read_laps

_ADB = "bash android.sh"
_DATA = "coldlap"
"""The folder of the extra data, which Device Farm unpacks into /sdcard."""


def cargo_for(pool: Settings, batch: Sequence[Workload]) -> Cargo:
    if pool.apk and not pool.apk.is_file():
        raise InputError(f"The pool {pool.name} names the apk {pool.apk}, which does not exist.")
    app = Parcel("ANDROID_APP", ".apk", pool.apk) if pool.apk else None
    cargo = Cargo(host=f"android_test_host: {pool.test_host or 'amazon_linux_2023'}")
    cargo.package["android.sh"] = Path(__file__).with_name("android.sh")
    commands = [f"{_ADB} root"] if pool.root else []
    for workload in batch:
        kit, settings = lap_files(workload), _settings_file(pool, workload)
        for file in (*files_for(workload), settings):
            if file in (kit.program, kit.tokenizer):
                cargo.data[f"{_DATA}/{file.sha256}"] = file.content
                source = f"take /sdcard/{_DATA}/{file.sha256}"
            else:
                cargo.package[f"files/{file.sha256}"] = file.content
                source = f"push files/{file.sha256}"
            commands.append(f"{_ADB} {source} {file.path} {file.sha256}")
        cargo.steps.append(Step(f'{_ADB} shell "{run_command(settings.path)}"', app))
    cargo.prepare = list(dict.fromkeys(commands))
    cargo.clean_up = [f'{_ADB} shell "{stop_command()} && rm -rf {HOME}; rm -rf /sdcard/{_DATA}"']
    return cargo


def read_lap(pool: Settings, workload: Workload, output: Output) -> Lap:
    [lap] = read_laps(output.text, pool, [workload], output.started_at)
    return lap


def fingerprint(output: Output) -> dict[str, str]:
    return read_device(output.text).fingerprint


def _settings_file(pool: Settings, workload: Workload) -> PhoneFile:
    text = settings_text(pool, [workload]).encode()
    return PhoneFile("settings", hashlib.sha256(text).hexdigest(), len(text), text)
