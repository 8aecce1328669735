"""The scores of each evaluation sample, which lie beside their program in the cache."""

from contextlib import suppress

from coldlap.core.program import PTE, Program
from coldlap.core.quality import QualityChange, Scores
from coldlap.judge.quality import change_between, unpaired
from coldlap.store.home import Home


def scores_of(home: Home, program: Program, evaluation_sha256: str | None) -> Scores | None:
    """Those on these samples, if this machine has them. The program may come from another."""
    here = program.but(path=home.path / "programs" / program.key / PTE)
    with suppress(OSError, ValueError):
        return Scores.model_validate_json(here.scores_file(evaluation_sha256 or "").read_bytes())
    return None


def paired_change(home: Home, old: Program, new: Program, accepted: float) -> QualityChange | None:
    """The change in quality, if the two programs' scores can be paired."""
    after = scores_of(home, new, new.evaluation_sha256)
    for evaluation in (old.evaluation_sha256, new.evaluation_sha256):
        before = after and scores_of(home, old, evaluation)
        if before and after and (found := change_between(before, after, accepted)):
            return found
    return None


def stored_change(home: Home, old: Program, new: Program) -> QualityChange | None:
    """The change in quality, as well as what is stored can tell it."""
    if not new.quality:
        return None
    accepted = new.quality.accepted_loss
    if found := paired_change(home, old, new, accepted):
        return found
    are_alike = old.quality and old.evaluation_sha256 == new.evaluation_sha256
    return unpaired(old.quality, new.quality, accepted) if old.quality and are_alike else None
