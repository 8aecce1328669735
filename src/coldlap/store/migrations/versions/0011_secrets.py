"""Drops the secrets from the addresses in labels, messages and v3 records."""

import json
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import op

from coldlap.core.addresses import without_secrets
from coldlap.system.files import replacing

revision = "0011"
down_revision = "0010"

_TABLES = {
    "results": ("document", "commit", "other_branch"),
    "open_jobs": ("outline",),
    "runs": ("request", "url"),
    "comparisons": ("document", "commit"),
    "changes": ("document",),
    "choices": ("document",),
}
_JSON_COLUMNS = ("document", "outline", "request")
_LABELS = ("repo", "branch", "commit", "head_branch", "head_sha")
_MESSAGES = ("reasons", "notes", "note", "ruled_out", "job_report")
"""Only labels and messages change. Names and parameters stay, because they identify a series."""
_BATCH = 1000

_public = lru_cache(maxsize=4096)(without_secrets)


def upgrade() -> None:
    connection = op.get_bind()
    folders: dict[str, str] = {}
    changed = [_clean_table(connection, *each, folders) for each in _TABLES.items()]
    changed.append(_clean_outbox(connection, folders))
    if any(changed) and connection.dialect.name == "sqlite":
        # The file's free pages still hold the old rows. This asks `Home.db` to write it anew.
        connection.exec_driver_sql("PRAGMA user_version = 1")


def _clean_table(
    connection: sa.Connection, name: str, columns: tuple[str, ...], folders: dict[str, str]
) -> bool:
    """Returns whether a row changed. `folders` gets each changed repo's old and new v3 folder."""
    typed = (sa.column(each, sa.JSON if each == "request" else sa.Text) for each in columns)
    table = sa.table(name, sa.column("id"), *typed)
    texts = [sa.cast(table.c[each], sa.Text).label(each) for each in columns]
    may_hold_one = sa.or_(*(text.contains(sign) for text in texts for sign in ("://", "@")))
    query = sa.select(table.c.id, *texts).where(may_hold_one).execution_options(yield_per=_BATCH)
    update, changed = sa.update(table).where(table.c.id == sa.bindparam("row")), False
    for batch in connection.execute(query).partitions():
        rows = [
            {"row": row_id}
            | {key: _cell(key, cell, folders) for key, cell in zip(columns, cells, strict=True)}
            for row_id, *cells in batch
            if any(map(_holds_secret, filter(None, cells)))
        ]
        if rows:
            connection.execute(update, rows)
            changed = True
    return changed


def _holds_secret(text: str) -> bool:
    """Much quicker than parsing the JSON, which few rows need."""
    return any(_public(part) != part for part in text.split('"') if "://" in part or "@" in part)


def _cell(column: str, text: str | None, folders: dict[str, str]) -> Any:
    if not text or column not in _JSON_COLUMNS:
        return text and _public(text)
    cleaned = _cleaned(json.loads(text), folders)
    return cleaned if column == "request" else json.dumps(cleaned, separators=(",", ":"))


def _cleaned(value: Any, folders: dict[str, str], key: str = "") -> Any:
    if isinstance(value, dict) and key != "params":
        return {name: _cleaned(each, folders, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_cleaned(each, folders, key) for each in value]
    if not isinstance(value, str) or key not in _LABELS + _MESSAGES or _public(value) == value:
        return value
    if key == "repo":
        folders[_folder_of(value)] = _folder_of(_public(value))
    return _public(value)


@lru_cache(maxsize=4096)
def _folder_of(repo: str) -> str:
    parts = (re.sub(r"[^\w.-]|^\.|^$", "_", part, flags=re.ASCII) for part in repo.split("/"))
    return f"v3/{'/'.join(parts)}"


def _clean_outbox(connection: sa.Connection, folders: dict[str, str]) -> bool:
    """A key spells its repo with underscores, so only `folders` can tell what is secret in it."""
    columns = ("key", "run", "body", "location", "error")
    table = sa.table("outbox", *map(sa.column, columns))
    waiting = table.c.location.is_(None)
    query = sa.select(table).where(sa.true() if folders else waiting)
    update, changed = sa.update(table).where(table.c.key == sa.bindparam("row")), False
    for batch in connection.execute(query.execution_options(yield_per=_BATCH)).partitions():
        rows = []
        for old_key, run, old_body, old_location, old_error in batch:
            body = _clean_records(old_body, folders)
            folder = old_key.rsplit("/", 3)[0]
            key = folders.get(folder, folder) + old_key.removeprefix(folder)
            location = old_location and old_location.replace(old_key, key)
            error = old_error and _public(old_error.replace(folder, folders.get(folder, folder)))
            if location != old_location and location.endswith(f"/published/{key}"):
                _move_records(Path(old_location), Path(location), folders)
            if (key, body, error) != (old_key, old_body, old_error):
                cells = (key, run, body, location, error)
                rows.append({"row": old_key, **dict(zip(columns, cells, strict=True))})
        if rows:
            connection.execute(update, rows)
            changed = True
    return changed


def _clean_records(body: bytes, folders: dict[str, str]) -> bytes:
    """The body is JSON Lines: v3 records, or an alert as a list of its sentences."""
    if not _holds_secret(body.decode()):
        return body
    lines = (_cleaned(json.loads(line), folders, "notes") for line in body.splitlines())
    return "".join(json.dumps(line) + "\n" for line in lines).encode()


def _move_records(old: Path, new: Path, folders: dict[str, str]) -> None:
    """Cleans a file in a home's own `published/`. It may be gone, or be on another machine."""
    with suppress(OSError, ValueError):
        body = _clean_records(old.read_bytes(), folders)
        with replacing(new) as scratch:
            scratch.write_bytes(body)
        old.unlink()
        for folder in old.parents:
            folder.rmdir()  # The first that holds something else ends the loop.
