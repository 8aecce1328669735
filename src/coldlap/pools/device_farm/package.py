"""What a batch takes to Device Farm, the test spec that runs it, and the laps that it prints.

The scripts are those that run on a desk: the lap script on Android, and `launch.sh` on iOS.
"""

import json
import plistlib
import re
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from coldlap.core.errors import InputError
from coldlap.core.job import Workload
from coldlap.core.lap import Lap
from coldlap.core.runtime import Build
from coldlap.pools.device_farm.settings import SETUP_MINUTES, FromAddedBundle, Settings
from coldlap.pools.device_farm.transfers import Content, Output, UploadFile, members_of
from coldlap.pools.iphone.launch import SCRIPT, app_of, read_launch, read_phone, variables, work_key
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

_KEEP, _ANDROID = (Path(__file__).with_name(name) for name in ("keep.sh", "android.sh"))

_ADB = "bash android.sh"

_IN_BUNDLE = re.compile(r"(Payload/[^/]+\.app)/(PlugIns/[^/]+\.xctest)/(.+)")
_SHARED_LIBRARY = re.compile(r"\.app/Frameworks/[^/]*executorch", re.I)


@dataclass
class Package:
    host: str
    """The line of the spec that chooses the test host."""
    app: UploadFile | None = None
    laps: list[str] = field(default_factory=list)
    """For each entry of the batch, the command that runs its lap and prints the output."""
    files: dict[str, Content] = field(default_factory=lambda: {_KEEP.name: _KEEP})
    """The test package. Programs go in it too, since extra data comes only with an app."""
    prepare: list[str] = field(default_factory=list)
    clean_up: list[str] = field(default_factory=list)


def package_for(pool: Settings, batch: Sequence[Workload]) -> Package:
    return (_ios_package if pool.platform == "ios" else _android_package)(pool, batch)


def spec_text(
    package: Package, tries: Mapping[int, int], timeout_minutes: int, lap_minutes: float
) -> str:
    """Returns the test spec. `tries` says which slots to run, and how often at most."""
    spare_s = max(round((timeout_minutes - SETUP_MINUTES - lap_minutes) * 60), 0)
    first, *rest = (f"bash keep.sh {at} {n} {package.laps[at]}" for at, n in tries.items())
    # Device Farm ignores a failure in any other phase, so the preparation is part of the test.
    test = [
        "began=$(date +%s)",
        *package.prepare,
        first,
        f"export COLDLAP_LAST_START=$((began + {spare_s}))",
        *rest,
    ]
    phases = {"install": [], "pre_test": [], "test": test, "post_test": package.clean_up}
    lines = ["version: 0.1", package.host, "phases:"]
    for phase, commands in phases.items():
        lines += [f"  {phase}:", "    commands:"]
        lines += [f"      - {json.dumps(command)}" for command in commands or ["true"]]
    return "\n".join([*lines, "artifacts:", "  - $DEVICEFARM_LOG_DIR", ""])


def lap_in(output: Output, pool: Settings, workload: Workload) -> Lap:
    if pool.platform == "ios":
        return read_launch(output.text, workload, pool.cooldown)
    [lap] = read_laps(output.text, Batch(pool, [workload]), output.started_at)
    return lap


def fingerprint_in(output: Output, pool: Settings) -> dict[str, str]:
    if pool.platform == "ios":
        return read_phone(output.text).fingerprint
    return read_identity(Tags(output.text)).device.fingerprint


def _android_package(pool: Settings, batch: Sequence[Workload]) -> Package:
    if pool.apk and not pool.apk.is_file():
        raise InputError(f"The pool {pool.name} names the apk {pool.apk}, which does not exist.")
    app = UploadFile("ANDROID_APP", ".apk", pool.apk) if pool.apk else None
    package = Package(host=f"android_test_host: {pool.test_host or 'default'}", app=app)
    package.files[_ANDROID.name] = _ANDROID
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


def _ios_package(pool: Settings, batch: Sequence[Workload]) -> Package:
    app, plans = _one_app_for([each.build for each in batch], isinstance(pool, FromAddedBundle))
    host = f"ios_test_host: {pool.test_host or 'default'}"
    package = Package(host, UploadFile("IOS_APP", ".ipa", app))
    package.files[SCRIPT.name] = SCRIPT
    for key, workload in {work_key(each): each for each in batch}.items():
        program, xctestrun = workload.program, plans[workload.build.sha256]
        values = variables(workload, pool.cooldown, pool.lap_timeout_s)
        for name, path in (("PROGRAM", program.path), ("TOKENIZER", program.tokenizer)):
            if path:
                values[name] = f"files/{values[f'{name}_SHA256']}"
                package.files[values[name]] = path
        plan = f"files/{sha256(xctestrun).hexdigest()}"
        package.files[plan] = xctestrun
        # Device Farm has signed the app, and its hosts hold no identity to sign it again.
        values |= {"XCTESTRUN": plan, "SIGN": "", "WORK": f"$PWD/work/{key}"}
        values |= {"UDID": "$DEVICEFARM_DEVICE_UDID", "APP": "$DEVICEFARM_APP_PATH"}
        exports = " ".join(f'{name}="{value}"' for name, value in values.items())
        package.prepare.append(f"launch_{key}=({exports})")
    package.laps = [f'env "${{launch_{work_key(each)}[@]}}" bash {SCRIPT.name}' for each in batch]
    return package


def _one_app_for(
    builds: Sequence[Build], add_first_too: bool
) -> tuple[Path | Mapping[str, Content], dict[str, bytes]]:
    """Returns one `.ipa` or its members for all the builds, and each one's test plan by its hash.

    Device Farm signs one app for a run. ExecuTorch is linked into the app's test bundle, so the
    bundles of further builds join the first build's app, and each plan names its own bundle.
    """
    first, *others = {build.sha256: build for build in builds}.values()
    app, others = app_of(first), [first] * add_first_too + others
    plans = {first.sha256: app.xctestrun}
    if not others:
        return _members(app.path) if app.path.is_dir() else app.path, plans
    members = _members(app.path)
    root = _bundle_files(first, members)[0][1]
    for build in others:
        other, bundle = app_of(build), f"PlugIns/Tests-{build.sha256[:12]}.xctest"
        files = _bundle_files(build, theirs := _members(other.path))
        members |= {f"{root}/{bundle}/{file[3]}": theirs[file[0]] for file in files}
        plan = plistlib.dumps(plistlib.loads(other.xctestrun))  # As XML, even if it was binary.
        plans[build.sha256] = plan.replace(files[0][2].encode(), bundle.encode())
        if plans[build.sha256] == plan:
            raise _unfit(build, f"its .xctestrun file does not name {files[0][2]}")
    return members, plans


def _members(app: Path) -> dict[str, Content]:
    if app.is_dir():
        return members_of(app, f"Payload/{app.name}/")
    try:
        with zipfile.ZipFile(app) as ipa:
            return {each.filename: ipa.read(each) for each in ipa.infolist() if not each.is_dir()}
    except zipfile.BadZipFile as error:
        raise InputError(f"{app} is damaged ({error}). Build the app again.") from None


def _bundle_files(build: Build, members: Mapping[str, Content]) -> list[re.Match[str]]:
    files = [found for name in members if (found := _IN_BUNDLE.fullmatch(name))]
    if len({file[2] for file in files}) != 1:
        raise _unfit(build, "its app does not hold exactly one test bundle in PlugIns")
    if any(map(_SHARED_LIBRARY.search, members)):
        raise _unfit(build, "ExecuTorch is a framework of its app, which both sides would share")
    return files


def _unfit(build: Build, cause: str) -> InputError:
    return InputError(
        f"The runtime {build.name} cannot share a Device Farm run with another, because {cause}. "
        "Build it as docs/iphone.md says, or compare on an iPhone on a desk."
    )
