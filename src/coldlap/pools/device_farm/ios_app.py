"""Makes one Benchmark app of several builds, since a run has one app that Device Farm signs.

ExecuTorch is linked into the app's test bundle, and the app around it is an empty host. So the
bundles of further builds join the first build's app, and each test plan names its own bundle.
"""

import plistlib
import re
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from coldlap.core.errors import InputError
from coldlap.core.runtime import Build
from coldlap.pools.device_farm.upload_file import Content, members_of
from coldlap.pools.iphone.app import app_of

_IN_BUNDLE = re.compile(r"(Payload/[^/]+\.app)/(PlugIns/[^/]+\.xctest)/(.+)")
_SHARED_LIBRARY = re.compile(r"\.app/Frameworks/[^/]*executorch", re.I)


def one_app_for(
    builds: Sequence[Build], add_first_too: bool = False
) -> tuple[Path | Mapping[str, Content], dict[str, bytes]]:
    """The `.ipa` or its members, and for each build's hash the test plan that runs that build."""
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
