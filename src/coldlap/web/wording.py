"""The templates, and how they write times, metrics and addresses. They escape all they get."""

import re
import time
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from coldlap.core import words
from coldlap.core.base import describe
from coldlap.core.comparison import higher_is_better, key_metrics, percent
from coldlap.core.errors import unknown
from coldlap.core.inputs import InputType, shape_text
from coldlap.core.metric import METRICS, metric_of
from coldlap.web.svg import axes_of, axis_of_bars

STYLES = ("theme.css", "layout.css", "parts.css", "blocks.css")
_TIME = re.compile("time|latency|duration|elapsed", re.IGNORECASE)
_SECTIONS = {"compare": "comparisons", "choose": "choices", "profile": "profiles"}


def utc(at: float | datetime) -> datetime:
    return at.astimezone(UTC) if isinstance(at, datetime) else datetime.fromtimestamp(at, UTC)


def stamp(at: float | datetime) -> str:
    return f"{utc(at):%Y-%m-%d %H:%M} UTC"


def ago(at: float | datetime) -> Markup:
    passed_s = time.time() - utc(at).timestamp()
    # Another machine's clock may be a little ahead.
    said = (
        f"{words.span(max(passed_s, 0))} ago" if passed_s > -30 else f"in {words.span(-passed_s)}"
    )
    tag = Markup('<time datetime="{}" title="{}">{}</time>')
    return tag.format(utc(at).isoformat(timespec="seconds"), stamp(at), said)


def short(label: str) -> str:
    """With each upload under its file's name and the start of its hash."""
    return re.sub(r"upload:([0-9a-f]{6})[0-9a-f]{58}/([\w.+=-]+)", r"\2 (\1)", label)


def in_order(metrics: Collection[str]) -> list[str]:
    """Those that say whether a program got slower come first, and decoding before prefill.

    Of imported ones, a token rate comes first too, and a time before what may be no measurement.
    """
    rates = (name for name in metrics if metric_of(name).unit == "tokens/s")
    known = (name for name in METRICS if name in metrics)
    times = (name for name in metrics if metric_of(name).unit or _TIME.search(name))
    key = sorted(key_metrics(metrics))
    first = rates if key in ([], ["latency_ms"]) else key
    return list(dict.fromkeys((*first, *known, *times, *metrics)))


def chosen_metric(asked: str, metrics: Collection[str]) -> str:
    if asked and metrics and asked not in metrics:
        raise unknown("metric", asked, metrics)
    return asked or next(iter(in_order(metrics)), "latency_ms")


def input_type(each: InputType) -> str:
    return f"{shape_text(each.shape)} {each.dtype}".strip()


def asked_for(parameters: Mapping[str, object]) -> str:
    """A run's parameters on one line, with an upload under its file's name."""

    def written(value: object) -> str:
        if isinstance(value, dict):
            return " ".join(f"{key}={written(each)}" for key, each in value.items() if each)
        if isinstance(value, list):
            return ",".join(map(written, value))
        return short(str(value or ""))

    return " · ".join(
        f"{key} {text}" for key, value in parameters.items() if (text := written(value))
    )


def reason(message: str) -> str:
    """Why a run ended, without the words that Prefect puts before an error."""
    return re.sub(r"^(Flow run encountered an exception[:.] )?(\w+Error: )?", "", message)


def address(*parts: str, **query: object) -> str:
    path = "".join(f"/{quote(part, safe='')}" for part in parts) or "/"
    asked = urlencode({key: value for key, value in query.items() if value not in (None, "")})
    return f"{path}?{asked}" if asked else path


def section(experiment: str) -> str:
    """The first part of the address of an experiment's answers."""
    return _SECTIONS.get(experiment, "answers")


def prose(text: str) -> Markup:
    """A message, with what it puts in backticks set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def sentence(clause: str, stop: bool = True) -> str:
    """A clause such as "it is cooling", made to stand alone."""
    text = clause if clause.startswith("adb") else clause[:1].upper() + clause[1:]
    return f"{text.rstrip('.')}." if text and stop else text


def natural(text: str) -> list[tuple[str, int]]:
    """A key that sorts threads=2 before threads=10."""
    return [(word, int(digits or -1)) for word, digits in re.findall(r"(\D*)(\d{0,18})", text)]


templates = Environment(
    loader=PackageLoader("coldlap.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_FILTERS = (
    *(words.figure, words.span, words.counted, words.with_interval, describe, percent),
    *(ago, stamp, prose, short, in_order, sentence, input_type, asked_for, section, reason),
    *(metric_of, higher_is_better, axes_of, axis_of_bars),
)
templates.filters |= {each.__name__: each for each in _FILTERS}
templates.globals |= {"address": address, "zip": zip, "STYLES": STYLES}
