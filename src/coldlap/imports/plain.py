"""A table of no known format, and what each column is: as the flags say, or as it seems."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from coldlap.core.errors import suggest
from coldlap.core.metric import HIGHER, LOWER, METRICS, MetricUnit, metric_of, unit_called, unit_in
from coldlap.imports.cells import (
    BadRowError,
    Row,
    holds_objects,
    is_blank,
    is_number,
    quantity_in,
    rescaled,
    samples_in,
    status_in,
)
from coldlap.imports.names import (
    LABELS,
    OUTCOMES,
    fold,
    is_measurement,
    metric_in,
    metric_named,
    role_of,
    role_of_numbers,
)
from coldlap.imports.notation import Dates, Numbers, is_dotted, may_have_thousands
from coldlap.imports.rows import flattened
from coldlap.imports.source import Source

Filled = dict[str, list[Any]]
"""Each column's first cells that are not blank."""

MOST_COLUMNS = 10_000
_SAMPLE = 1000
"""How many cells of a column decide what it is."""
_IN_THAT_UNIT = re.compile(
    r"value|latency|duration|elapsed|mean|median|avg|average|min|max|p\d+", re.IGNORECASE
)
_ROLES = ("time", *LABELS, *OUTCOMES, "parameter", "metric", "samples", "ignore")
_OTHER_WORDS = {"param": "parameter", "name": "model", "date": "time"}
_HASH = re.compile(r"[0-9a-f]{7,40}(-dirty)?", re.IGNORECASE)
_UNIX_TIME_DIGITS = 9
_UNIX_TIME = re.compile(r"[12]\d{9}(\d{3})*(\.\d+)?")
_WHEN = re.compile(r"ts|when|.*(epoch|unix|timestamp|date).*|(start|end|creat|finish).*")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# With dots the year must be last and in full, or 14.1.23 and 2025.1.2 would be no versions.
_DATE = re.compile(
    r"(\d{4}([-/])\d\d?\2\d\d?|\d\d?([-./])\d\d?\3(19|20)\d\d|\d\d?/\d\d?/\d\d"
    rf"|([a-z]{{3,9}},? )?({_MONTH}\.? \d\d?,?|\d\d?[ -]{_MONTH})[ -]\d{{4}})(,? \d\d?:|T\d|$)",
    re.IGNORECASE,
)


class Plan(NamedTuple):
    """How one column is read and stored."""

    name: str
    role: str
    """As `--column` takes it, or `count` for numbers that only tell one row from another."""
    stored_as: str
    unit: MetricUnit | None = None
    """The unit of the cells that state none."""
    kept_in: MetricUnit | None = None
    is_guess: bool = False

    def figure(self, numbers: Numbers, cell: object, line: int) -> tuple[float, str | None]:
        """The cell's value in the unit `kept_in`, and the cell's text if it has a ±."""
        value, beside = numbers.read(self.name, cell, line)
        unit = unit_called(beside.unit) if beside and beside.unit else self.unit
        if unit is not self.kept_in:
            if not unit:
                raise BadRowError(f"{self.name} is {cell!r:.40}; add its unit, as the rest vary")
            if not self.kept_in or _kind(unit) != _kind(self.kept_in):
                raise BadRowError(f"{self.name} is {cell!r:.40}, in another unit than the rest")
            value = rescaled(value, unit.factor / self.kept_in.factor)
        return value, str(cell) if beside and beside.spread else None


class PlainTable:
    """The rows under one spelling of their names. `plan` decides what the columns are."""

    def __init__(self, source: Source, plan: Callable[[Source, Filled], dict[str, Plan]]) -> None:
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
            may_be_european=source.has_semicolons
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
        """The column with this role, unless it is blank throughout."""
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


def plan_columns(source: Source, filled: Filled) -> dict[str, Plan]:
    stated = stated_roles(source, list(filled))
    is_dashboard = any(role_of(name) == "job" for name in filled)
    keeps_text = source.hints.params is None and not is_dashboard
    taken = {role for role, _ in stated.values()}
    plans: dict[str, Plan] = {}
    # Of two columns that fit one role or metric, the one named for it wins, and then the fuller.
    for name in sorted(filled, key=lambda name: (not role_of(name), -len(filled[name]))):
        cells = filled[name]
        role, stored_as = stated.get(name) or (guessed_role(source, name, cells), name)
        if name not in stated:
            is_second = role in taken and role in ("time", *LABELS)
            if is_second or (role == "text" and not keeps_text):
                role = "ignore"
                why = f"the column {name!r} is not a metric; name it in --params to keep it"
                source.skip(None, why)
            taken.add(role)
        if role in ("metric", "samples") or role not in (*_ROLES, "text", "count"):
            plans[name] = _plan_metric(name, role, cells, plans, filled)
        else:
            role = "parameter" if role == "text" else role
            plans[name] = Plan(name, role, stored_as, is_guess=name not in stated)
    return {name: plans[name] for name in filled}


def stated_roles(source: Source, columns: Sequence[str]) -> dict[str, tuple[str, str]]:
    """What the flags say of each column, and how they spell its name."""
    spelling = {fold(name): name for name in columns}
    flags = [("--params", name, "parameter") for name in source.hints.params or ()]
    flags += [("--column", *each) for each in source.hints.columns.items()]
    stated = {}
    for flag, name, said in flags:
        if fold(name) not in spelling:
            raise source.error(f"{flag} names {name!r}, which no row has. {suggest(name, columns)}")
        role = _OTHER_WORDS.get(said.lower(), said.lower())
        if role not in (*_ROLES, "higher", "lower", *METRICS) and not unit_called(role):
            raise source.error(
                f"--column {name}={said} names no role, unit or metric. Write one of "
                f"{', '.join(_ROLES)}, higher, lower, a unit such as us, "
                "or a metric such as load_ms."
            )
        stated[spelling[fold(name)]] = (role, name)
    return stated


def guessed_role(source: Source, name: str, cells: list[Any]) -> str:
    """What a column is, by its name and by what it holds."""

    def most(test: Callable[[Any], object]) -> bool:
        return 2 * sum(bool(test(cell)) for cell in cells) >= len(cells)

    role, is_numeric = role_of(name), most(lambda cell: is_number(cell, name))
    if role in OUTCOMES:
        role = _outcome(source, name, role, cells, is_numeric)
    if role == "time" and fold(name) in ("time", "testtime") and cells and most(_is_duration):
        role = None
    if role or not cells:
        return role or ("metric" if is_measurement(name) else "count")
    if role := _told_by_cells(name, cells):
        return role
    if most(samples_in):
        is_shape = all(re.fullmatch(r"[\d\s,\[\]]+", str(cell)) for cell in cells)
        is_named = is_measurement(name) or re.search("sample|time|runs|values|latenc", fold(name))
        return "text" if is_shape and not is_named else "samples"
    if is_numeric or metric_named(name) in METRICS:
        # A size such as 4 KiB is more often that of an input than a result.
        is_setting = fold(name) == "size" and not str(cells[0])[-1:].isdigit()
        return "text" if is_setting else role_of_numbers(name)
    if any(isinstance(cell, str) and "\n" in cell for cell in cells) or most(holds_objects):
        return "ignore"
    # One cell such as "failed" or "3.1 lightyears" must not turn a measurement into a parameter.
    has_figure = any(re.match(r"\W*\d", str(cell)) for cell in cells)
    return "metric" if is_measurement(name) and has_figure else "text"


def _outcome(
    source: Source, name: str, role: str, cells: list[Any], is_numeric: bool
) -> str | None:
    """The role, if the cells bear it out: `result` may be a figure, and `error` a distance."""
    are_whole = is_numeric and all(re.fullmatch(r"-?\d+(\.0)?", str(cell)) for cell in cells)
    if role != "status":
        return role if are_whole or not is_numeric else None
    if cells and are_whole and fold(name) == "status":
        raise source.error(
            f"the column {name!r} holds numbers. Add --column {name}=error if 0 means success, "
            f"or --column {name}=passed if 1 does."
        )
    return role if not cells or any(map(status_in, cells)) else None


def _told_by_cells(name: str, cells: list[Any]) -> str | None:
    if _are_commits(name, cells):
        return "commit"
    for role, test in (("time", _is_time), ("status", _says_outcome)):
        if 2 * sum(test(name, cell) for cell in cells) >= len(cells):
            return role
    return None


def _is_time(name: str, cell: object) -> bool:
    text = str(cell)
    return bool(_DATE.match(text) or (_UNIX_TIME.fullmatch(text) and _WHEN.fullmatch(fold(name))))


def _says_outcome(name: str, cell: object) -> bool:
    """`pass` and `fail` are outcomes under any name. `yes` needs one such as `run_status`."""
    if fold(name).endswith(("status", "result", "outcome", "verdict")):
        return bool(status_in(cell))
    return bool(re.fullmatch("ok|pass(ed)?|fail(ed|ure)?|success", str(cell), re.IGNORECASE))


def _are_commits(name: str, cells: list[Any]) -> bool:
    hashes = [cell for cell in cells if isinstance(cell, str) and _HASH.fullmatch(cell)]
    is_named = re.search("commit|git|sha|hash|rev", fold(name))
    has_letters = sum(not is_number(each) and not each.isalpha() for each in hashes)
    return len(hashes) >= 0.9 * len(cells) and bool(is_named or 2 * has_letters > len(cells))


def _is_duration(cell: object) -> bool:
    """Whether a cell under `time` says how long a thing took, and not when."""
    found = quantity_in(cell)
    return bool(found and len(re.split("[.,]", found.digits)[0]) < _UNIX_TIME_DIGITS)


def _plan_metric(
    name: str, said: str, cells: list[Any], earlier: dict[str, Plan], filled: Filled
) -> Plan:
    """Names the metric. A name that states no unit gets that of the cells, or the user's."""
    is_samples = said == "samples" or any(map(samples_in, cells))
    in_cells = [unit_called(q.unit) for cell in cells if (q := quantity_in(cell, name)) and q.unit]
    told = None if said in METRICS else unit_called(said)
    unit: MetricUnit | None = told or unit_in(name) or next(iter(in_cells), None)
    is_renamed = bool(unit and (told or is_samples or not unit_in(name)))
    stored_as = metric_in(unit, name) if unit and is_renamed else metric_named(name)
    if said in METRICS:
        stored_as, is_renamed, unit = said, True, unit or unit_in(said)
    elif not is_samples and _is_taken(stored_as, name, earlier, filled, is_renamed):
        stored_as = metric_in(unit, name, may_be_latency=False) if unit and is_renamed else name
    if said in ("higher", "lower") and metric_of(stored_as).higher_is_better != (said == "higher"):
        stored_as += HIGHER if said == "higher" else LOWER
    kept_in = unit_in(stored_as) if is_renamed else unit
    if len(set(in_cells)) > 1 and not (told or unit_in(name)):
        unit = None  # A bare number among them could be in any of their units.
    role = "samples" if is_samples else "metric"
    return Plan(name, role, stored_as, unit=unit, kept_in=kept_in)


def _is_taken(
    metric: str, name: str, earlier: dict[str, Plan], filled: Filled, is_renamed: bool
) -> bool:
    """Whether another column feeds this metric. With two, a blank would look like a change."""
    rivals = [other for other in filled if other != name and filled[other]]
    fed = {p.stored_as for p in earlier.values() if p.role == "metric" and p.name in rivals}
    return metric in fed or (is_renamed and metric in map(metric_named, rivals))


def _kind(unit: MetricUnit) -> str:
    return unit.suffix.removeprefix("tokens_")
