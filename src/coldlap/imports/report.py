"""What an import says about itself."""

from coldlap.core.base import Record


class Skipped(Record):
    file: str
    line: int | None
    """None for a whole file or column."""
    reason: str


class Column(Record):
    name: str
    role: str
    """`metric`, `samples`, `parameter`, `ignore`, `time`, `status`, `model`, `commit` and so on."""
    stored_as: str | None = None
    """The name of the metric or parameter."""
    unit: str | None = None
    higher_is_better: bool | None = None


class FileRead(Record):
    file: str
    format: str
    results: int
    columns: tuple[Column, ...] = ()
    """Only where they had to be guessed."""


class Imported(Record):
    imported: int
    """New results. The records of one job are one result."""
    duplicates: int
    failed: int
    """How many of the new and the duplicate results record a failure."""
    skipped: tuple[Skipped, ...]
    files: tuple[FileRead, ...] = ()
    warnings: tuple[str, ...] = ()
    id: str | None = None
    """What takes this import back. None if it stored nothing."""
    dry_run: bool = False


class Undone(Record):
    id: str | None
    files: tuple[str, ...]
    removed: int
