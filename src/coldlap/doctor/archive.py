"""The archive that `doctor --pool` writes for a bug report, with no serial or name in it."""

import getpass
import json
import platform
import re
import zipfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from coldlap import __version__
from coldlap.core.addresses import without_secrets
from coldlap.core.finding import Finding
from coldlap.system.files import replacing

_ALWAYS_PRIVATE = re.compile(
    r"arn:aws:[^\s\"']+"
    r"|(?<![\w.])(?:\d{1,3}\.){3}\d{1,3}(?![\w.]*\w)"  # An IPv4 address.
    r"|\b(?:[0-9a-f]{2}:){5}[0-9a-f]{2}\b"  # A network card's.
    r"|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"  # A UUID.
    r"|[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}\b",
    re.IGNORECASE,
)
_SERIAL_FIELD = re.compile(r"(serial[\w .]{0,20}[\]\"]? ?[:=] ?)[^\n,]+", re.IGNORECASE)


def write_archive(path: Path, findings: Sequence[Finding], private: Iterable[str]) -> None:
    hide = _hiding([*private, *_names_here()])
    listed = []
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, finding in enumerate(findings, 1):
            shown = finding.but(subject=hide(finding.subject), detail=hide(finding.detail))
            raw = f"raw/{number}.txt" if finding.raw else None
            listed.append(shown.model_dump() | {"raw": raw})
            if raw:
                archive.writestr(raw, hide(finding.raw))
        about = {"coldlap": __version__, "host": platform.platform(), "findings": listed}
        archive.writestr("findings.json", json.dumps(about, indent=1, ensure_ascii=False))


def _hiding(words: Iterable[str]) -> Callable[[str], str]:
    """Each word becomes the same number everywhere, so that two devices can still be told apart."""
    ordered = sorted({word.strip() for word in words} - {"", "/"}, key=lambda it: (-len(it), it))
    numbers = {word: number for number, word in enumerate(ordered, 1)}
    any_word = re.compile(rf"(?<![^\W_])(?:{'|'.join(map(re.escape, ordered))})(?![^\W_])")

    def hide(text: str) -> str:
        text = any_word.sub(lambda found: f"<name {numbers[found[0]]}>", without_secrets(text))
        return _SERIAL_FIELD.sub(r"\1<hidden>", _ALWAYS_PRIVATE.sub("<hidden>", text))

    return hide


def _names_here() -> set[str]:
    names = {platform.node(), platform.node().partition(".")[0], str(Path.home())}
    with suppress(KeyError, OSError):
        names.add(getpass.getuser())
    return names - {"root", "localhost"}  # These name nobody, and findings need the words.
