"""Takes an import back."""

import json
from collections import defaultdict
from pathlib import Path

from coldlap.core.errors import InputError
from coldlap.imports.report import Undone
from coldlap.imports.results import FROM_FILE, IMPORT_ID
from coldlap.store.home import Home
from coldlap.store.upkeep import documents_holding, remove_results

_EARLIER = ""
"""Stands for the imports of releases that gave them no id."""


def undo_import(home: Home, which: str | None = None) -> Undone:
    """Removes what one import added: the last, that with this id, or the last to read this file."""
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for result_id, document in documents_holding(home.db, '"Imported from '):
        notes = json.loads(document).get("notes", [""])
        if file := FROM_FILE.match(notes[0]):
            import_id = IMPORT_ID.fullmatch(notes[-1])
            found[import_id[1] if import_id else _EARLIER][file[1]].append(result_id)
    name = Path(which or "").name
    # Ids begin with their time.
    ids = sorted(found, reverse=True)
    fitting = [each for each in ids if (which == each or name in found[each] if which else each)]
    if not fitting:
        known = "; ".join(f"{each} ({', '.join(found[each]):.80})".strip() for each in ids[:10])
        problem = f"No import has the id or the file {which!r}" if which else "No import has an id"
        raise InputError(
            f"{problem}. Name one of these: {known}." if known else "The store holds no import."
        )
    files = found[fitting[0]] if fitting[0] else {name: found[_EARLIER][name]}
    removed = remove_results(home.db, [each for ids in files.values() for each in ids])
    return Undone(id=fitting[0] or None, files=tuple(sorted(files)), removed=removed)
