"""A table of no known format: its rows under one spelling, and what its columns are."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from coldlap.core.metric import unit_called
from coldlap.imports.cells import Filled, Plan
from coldlap.imports.columns import plan_columns
from coldlap.imports.dates import Dates, is_dotted
from coldlap.imports.names import fold
from coldlap.imports.numbers import Numbers, is_blank, is_number, may_have_thousands
from coldlap.imports.objects import flattened
from coldlap.imports.rows import Row
from coldlap.imports.source import Source

MOST_COLUMNS = 10_000
_SAMPLE = 1000
"""How many cells of a column decide what it is."""
_IN_THAT_UNIT = re.compile(
    r"value|latency|duration|elapsed|mean|median|avg|average|min|max|p\d+", re.IGNORECASE
)


class PlainTable:
    def __init__(
        self, source: Source, plan: Callable[[Source, Filled], dict[str, Plan]] = plan_columns
    ) -> None:
        self._source = source
        self._spelling: dict[str, str] = {}
        if not source.is_json:
            self._check_header()
        self._clock = self._date_and_time()
        self._unit = self._unit_column()
        self.filled = self._sample()
        self.plans = plan(source, self.filled) if self.filled else {}
        times = self.filled.get(self.column_for("time") or "", [])
        self.is_dated = bool(times)
        self.dates = Dates(source, lambda: self._cells("time"))
        self.numbers = Numbers(
            source,
            lambda: self._cells("metric", "parameter"),
            may_be_european=source.separator == ";"
            or (not source.is_json and any(map(is_dotted, times)))
            or any(map(may_have_thousands, self.filled.values())),
        )

    def rows(self) -> Iterator[Row]:
        for line, cells in self._spelled():
            if self._clock:
                date, time = self._clock
                cells[date] = cells.get(date) and f"{cells[date]} {cells.get(time) or ''}"
                cells.pop(time, None)
            if self._unit:
                unit = cells.pop(self._unit, None) or ""
                for name in filter(_IN_THAT_UNIT.fullmatch, cells):
                    cells[name] = f"{cells[name]} {unit}" if is_number(cells[name]) else cells[name]
            yield Row(line, cells)

    def column_for(self, role: str) -> str | None:
        """Unless it is blank throughout."""
        return next((n for n, p in self.plans.items() if p.role == role and self.filled[n]), None)

    def _check_header(self) -> None:
        if not (layout := self._source.layout):
            raise self._source.error(
                "found no JSON, no log of a known tool, and no header with rows of numbers below "
                "it. `coldlap import --help` lists the formats."
            )
        for name in filter(None, layout.header):
            if fold(name) in self._spelling:
                first = self._spelling[fold(name)]
                raise self._source.error(
                    f"line {layout.header_line}: two columns are called {first!r}. Rename one."
                )
            self._spelling[fold(name)] = name

    def _spelled(self) -> Iterator[Row]:
        if not self._source.is_json:
            return self._source.rows()
        spell = self._spelling.setdefault
        return (
            Row(line, {spell(fold(name), name): cell for name, cell in flattened(cells)})
            for line, cells in self._source.rows()
        )

    def _date_and_time(self) -> tuple[str, str] | None:
        """The two columns, where the day and the time of day stand apart."""
        for _, cells in self._spelled():
            date, time = (self._spelling.get(name) for name in ("date", "time"))
            if not date or not time:
                break
            if not is_blank(cell := cells.get(time)):
                is_clock = ":" in str(cell)[:3] or str(cell).lower().endswith(("am", "pm"))
                return (date, time) if is_clock else None
        return None

    def _unit_column(self) -> str | None:
        """The column, where each row's unit stands apart from its figure."""
        _, cells = next(self._spelled(), (0, {}))
        stated = (*self._source.hints.columns, *(self._source.hints.params or ()))
        names = {"unit", "units", "timeunit"} - set(map(fold, stated))
        named = (name for name in cells if fold(name) in names)
        has_figure = any(map(_IN_THAT_UNIT.fullmatch, cells))
        return next((n for n in named if has_figure and unit_called(str(cells[n]))), None)

    def _sample(self) -> Filled:
        filled: Filled = {}
        for row, (_, cells) in enumerate(self.rows()):
            for name, cell in cells.items():
                known = filled.setdefault(name, [])
                if cell != "" and len(known) < _SAMPLE and not is_blank(cell):
                    known.append(cell)
            if len(filled) > MOST_COLUMNS:
                raise self._source.error(f"it has over {MOST_COLUMNS:,} columns. Leave some out.")
            # A later object of JSON may bring a new key, but a table has shown all of its columns.
            is_due = row % _SAMPLE == 0 and not self._source.is_json
            if is_due and all(len(known) == _SAMPLE for known in filled.values()):
                break
        return filled

    def _cells(self, *roles: str) -> Iterator[tuple[int, Any]]:
        names = [name for name, plan in self.plans.items() if plan.role in roles]
        return ((line, cells.get(name)) for line, cells in self.rows() for name in names)
