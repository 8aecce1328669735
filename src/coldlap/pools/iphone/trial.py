"""What `doctor --pool` can settle about an iPhone, on a desk or in Device Farm."""

import re
from collections.abc import Iterator

from coldlap.core.finding import Finding, assumption
from coldlap.pools.base import Tried
from coldlap.store.database import Database
from coldlap.store.results import iter_results

_RECENT = 200
_UDID = re.compile(r"\b(?:[0-9A-F]{8}-[0-9A-F]{16}|[0-9a-f]{40})\b")


def without_identity(launch: str) -> str:
    """devicectl's details hold the owner's name for the phone, its ECID and its host names."""
    return _UDID.sub("<hidden>", re.sub(r"^coldlap: detail .*\n", "", launch, flags=re.M))


def about_the_phone(pool: str, tried: Tried, db: Database) -> Iterator[Finding]:
    """After a launch that worked."""
    known = tried.device.fingerprint if tried.device else {}
    held = known.keys() >= {"hardware", "os_build"}
    detail = "Results name both." if held else "Results will lack them. Report Xcode's version."
    claim = "devicectl's JSON names the hardware and the build of iOS."
    yield assumption(f"{pool} devicectl", claim, held, detail)
    yield _generating(pool, db)


def _generating(pool: str, db: Database) -> Finding:
    """The trial's program is no language model, so the pool's last such job has to tell."""
    subject = f"{pool} language models"
    claim = "The app generates in every iteration, and prints a token rate that can be read."
    for result in [*iter_results(db, pools=[pool], limit=_RECENT, laps=False)][::-1]:
        if result.program and result.program.tokenizer and result.fault != "lab":
            held = "tokens_per_s" in result.metrics
            detail = " ".join([f"See the result {result.id}.", *result.reasons])
            return assumption(subject, claim, held, detail)
    return assumption(subject, claim, None, "Run a language model on this pool, then check again.")
