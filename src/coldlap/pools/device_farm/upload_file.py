"""A file to upload, which is named by its content and made only if Device Farm lacks it."""

import shutil
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from coldlap.core.base import digest
from coldlap.system.clock import pause
from coldlap.system.files import sha256_of

Content = Path | bytes


@dataclass(frozen=True)
class UploadFile:
    type: str
    """Device Farm's upload type."""
    suffix: str
    content: Content | Mapping[str, Content]
    """One file, or the members of a zip archive."""

    def name(self) -> str:
        if isinstance(self.content, Mapping):
            key = digest({name: _sha256(member) for name, member in self.content.items()})
        else:
            key = _sha256(self.content)
        return f"coldlap-{key[:32]}{self.suffix}"

    def size_bytes(self) -> int:
        parts = self.content.values() if isinstance(self.content, Mapping) else [self.content]
        return sum(len(each) if isinstance(each, bytes) else each.stat().st_size for each in parts)

    def write(self, path: Path) -> None:
        if isinstance(self.content, bytes):
            path.write_bytes(self.content)
        elif isinstance(self.content, Path):
            shutil.copyfile(self.content, path)
        else:
            # Weights hardly compress, so the members are stored.
            with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
                for name, member in self.content.items():
                    pause()
                    if isinstance(member, bytes):
                        archive.writestr(name, member)
                    else:
                        archive.write(member, name)


def members_of(folder: Path, under: str = "") -> dict[str, Content]:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {under + path.relative_to(folder).as_posix(): path for path in files}


def _sha256(content: Content) -> str:
    return sha256(content).hexdigest() if isinstance(content, bytes) else sha256_of(content)
