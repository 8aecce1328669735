"""What a cell says about the outcome of its row."""

import re
from typing import Literal
from unicodedata import normalize

from coldlap.imports.rows import BadRowError

Outcome = Literal["measured", "failed", "untrusted"]

_YES, _NO = r"true|yes|y|1(\.0)?", r"false|no|n|0(\.0)?"
_WORDS = {
    "measured": r"(ok(ay)?|pass(ed)?|success(ful)?|succeeded|measured|done|completed?|finished"
    r"|valid|good|trusted|green|no errors?|true|yes|[✓✔✅])\W*$",
    "failed": r".*(fail|error|crash|time[d _-]*out|\boom\b|out of memory|killed|abort|segfault"
    r"|exception)|(false|no|nok|not ok|red|[✗✘❌])\W*$",
    "untrusted": r"throttled|untrusted|invalid|flaky|unstable|noisy|warn",
    "unfinished": r"skip|cancel|pending|running|queued|not[ _]run|unsupported|incomplete",
}


def is_status(cell: object) -> bool:
    return _meaning(str(cell)) is not None


def outcome_of(role: str, column: str, cell: object) -> Outcome:
    """The role is `status` for words, `passed` where 1 is good, and `error` where 0 is."""
    text = normalize("NFKC", str(cell)).strip().lower()
    if role == "error":
        return "measured" if re.fullmatch(f"{_NO}|ok|no error", text) else "failed"
    if role == "passed" and re.fullmatch(f"{_YES}|{_NO}", text):
        return "measured" if re.fullmatch(_YES, text) else "failed"
    match _meaning(text):
        case "measured" | "failed" | "untrusted" as outcome:
            return outcome
        case "unfinished":
            raise BadRowError(f"{column} is {cell!r:.40}, so nothing was measured")
    raise BadRowError(
        f"{column} is {cell!r:.40}, which is neither success nor failure; write ok or failed"
    )


def _meaning(text: str) -> str | None:
    return next((key for key, words in _WORDS.items() if re.match(words, text, re.I)), None)
