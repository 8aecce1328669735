"""Which file a flow comes from: the lab's if someone edited it, else the package's."""

import codecs
import hashlib
import re
from pathlib import Path

from coldlap.core.errors import unknown
from coldlap.lab.lab import BUILT_IN, Lab

PACKAGED = BUILT_IN / "flows"
_RELEASED = {"benchmark": {"f877bec0013498b8"}, "compare": {"de2ec19fec685266"}}
"""The copies that `init` wrote in earlier releases. `tests/formats` holds the files."""


def flow_names(*folders: Path) -> list[str]:
    return sorted({file.stem for folder in folders for file in folder.glob("[!_]*.py")})


def flow_file(lab: Lab, name: str) -> Path:
    folder = lab.folder("flows")
    own, packaged = folder / f"{name}.py", PACKAGED / f"{name}.py"
    if not own.is_file() and not packaged.is_file():
        raise unknown(f"flow in {folder}:", name, flow_names(folder, PACKAGED))
    if not (own.is_file() and packaged.is_file()):
        return own if own.is_file() else packaged
    return packaged if _hash(own) in {_hash(packaged), *_RELEASED.get(name, ())} else own


def needs_server(file: Path) -> bool:
    """coldlap's tasks can do without one. Whatever else of Prefect a flow may use cannot."""
    if file.parent != PACKAGED:
        return True
    # In a checkout, the packaged flows are there to be edited too.
    uses = re.findall(rb"^(?: *(?:from|import) prefect|@).*?(?=\r?$)", file.read_bytes(), re.M)
    return uses != [b"from prefect import flow", b"@flow(persist_result=False)"]


def _hash(file: Path) -> str:
    """An editor or git may have changed its line endings."""
    lines = file.read_bytes().removeprefix(codecs.BOM_UTF8).strip().splitlines()
    return hashlib.sha256(b"\n".join(line.rstrip() for line in lines)).hexdigest()[:16]
