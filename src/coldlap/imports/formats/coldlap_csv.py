"""What `coldlap results --format csv` writes. Each result keeps its id and its series."""

import json
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from coldlap.core.base import Params, Value
from coldlap.core.metric import Estimate
from coldlap.core.pool import Device
from coldlap.core.result import Result
from coldlap.imports.cells import Row, is_blank
from coldlap.imports.draft import Draft
from coldlap.imports.names import fold
from coldlap.imports.notation import Dates, Numbers
from coldlap.imports.source import Source
from coldlap.output.results import CSV_DETAILS, inert

_MARKS = {"id", "run", "weights", "runtime", "trusted", "metric", "median"}


def recognises(source: Source) -> bool:
    return set(map(fold, source.first)) >= _MARKS


def read(source: Source) -> Iterator[Draft]:
    def rows() -> Iterator[Row]:
        for line, cells in source.rows():
            yield Row(line, {fold(name): _unguarded(str(cell)) for name, cell in cells.items()})

    numbers = Numbers(source, lambda: ((line, cells["median"]) for line, cells in rows()))
    dates = Dates(source, lambda: ((line, cells.get("endedat")) for line, cells in rows()))
    for _, group in groupby(rows(), key=lambda row: row.cells["id"]):
        lines = list(group)
        line, cells = lines[0]
        with source.attempt(line):
            draft = _draft(cells)
            draft.at, draft.line = dates.read(cells["endedat"], line), line
            draft.metrics = {
                row.cells["metric"]: _estimate(row, numbers) for row in lines if row.cells["metric"]
            }
            # So that a wrong cell costs its own row, and does not stop the import half-way.
            Result.model_validate(draft.about | draft.exact | {"ended_at": draft.at})
            yield draft


def _draft(cells: dict[str, str]) -> Draft:
    about = {role: cells[role] for role in ("id", "model", "config", "pool", "device", "commit")}
    simulated, device = cells["simulated"].lower() == "true", cells["device"] or cells["pool"]
    exact: dict[str, Any] = {key: cells[key] for key in ("run", "weights", "runtime", "status")}
    exact |= {
        "params": _params(cells["params"]),
        "trusted": cells["trusted"].lower() == "true",
        "reasons": tuple(filter(None, [cells["reasons"]])),
    }
    details = json.loads(cells.get("details") or "{}")
    exact |= {key: details[key] for key in CSV_DETAILS if key in details}
    if simulated:
        exact["unit"] = Device(id=device, product=device, os="unknown", simulated=True)
    return Draft({k: v for k, v in about.items() if v}, params=exact["params"], exact=exact)


def _estimate(row: Row, numbers: Numbers) -> Estimate:
    cells = {key: row.cells[key] for key in ("median", "low", "high")}
    return Estimate(
        **{k: numbers.read(k, cell, row.line)[0] for k, cell in cells.items() if not is_blank(cell)}
    )


def _params(text: str) -> Params:
    """Reads `key=value` pairs, for a file that lacks the column `details` with their types."""
    return {key: _value(value) for key, value in re.findall(r"(\S+?)=(.*?)(?= \S+=|$)", text)}


def _value(text: str) -> Value:
    if re.fullmatch(r"-?(0|[1-9]\d*)", text):
        return int(text)
    return float(text) if re.fullmatch(r"-?\d+\.\d+", text) and str(float(text)) == text else text


def _unguarded(cell: str) -> str:
    """Removes the apostrophe that keeps a spreadsheet from taking the cell for a formula."""
    return cell[1:] if cell.startswith("'") and inert(cell[1:]) == cell else cell
