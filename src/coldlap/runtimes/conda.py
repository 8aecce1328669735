"""Installs conda packages. It runs in a child process, so that Ctrl-C can end a download."""

import asyncio
import tempfile
from pathlib import Path

import rattler

from coldlap.system.serving import RefusalError, Served


class Installer(Served):
    def install(self, channel: str, packages: list[str], folder: str) -> None:
        with tempfile.TemporaryDirectory(prefix=".", dir=Path(folder).parent) as downloads:
            try:
                asyncio.run(self._install(channel, packages, Path(folder), Path(downloads)))
            except Exception as error:  # rattler's errors have no common base.
                raise RefusalError(" ".join(str(error).split())[:400]) from None

    async def _install(
        self, channel: str, packages: list[str], folder: Path, downloads: Path
    ) -> None:
        records = await rattler.solve(
            [channel],
            packages,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        total_bytes = sum(record.size or 0 for record in records)
        progress = _Progress(self, total_bytes)  # type: ignore[abstract]
        await rattler.install(records, folder, cache_dir=downloads / "packages", reporter=progress)


class _Progress(rattler.InstallerReporter):
    """Reports each time another fifth of the download has arrived."""

    def __init__(self, installer: Installer, total_bytes: int) -> None:
        self._installer, self._total_bytes = installer, max(total_bytes, 1)
        self._arrived: list[int] = []
        self._fifths = 0

    def on_download_start(self, cache_entry: int) -> int:
        self._arrived.append(0)
        return len(self._arrived) - 1

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._arrived[download_idx] = progress
        arrived = sum(self._arrived)
        if (fifths := 5 * arrived // self._total_bytes) > self._fifths:
            self._fifths = fifths
            self._installer.progress(f"{arrived / 1e6:.0f} of {self._total_bytes / 1e6:.0f} MB")
