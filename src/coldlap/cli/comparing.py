"""The arguments that `compare` and `bisect` share."""

import argparse
import math
from typing import Any

from coldlap.cli.flags import add_side_flags
from coldlap.cli.frame import positive, span_s
from coldlap.cli.requests import input_options, sweep
from coldlap.core.comparison import FEWEST_PAIRS, MARGIN
from coldlap.core.errors import InputError


def add_comparison_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_side_flags(parser)
    add(
        "--margin",
        type=share,
        default=MARGIN,
        help="the least change that matters, as in 2%% or 0.02 (default: 1%%)",
    )
    add(
        "--budget",
        type=seconds,
        metavar="SECONDS",
        help="the most time to spend, cooling included (default: 30 on the host, else 1800)",
    )
    add(
        "--pairs",
        type=pairs,
        metavar="N",
        help="measure exactly this many pairs, at least 6 (default: stop at a verdict)",
    )
    add(
        "--metric",
        help="the metric that decides (default: latency, or a language model's token rates)",
    )


def setting_of(args: argparse.Namespace) -> dict[str, Any]:
    given = {key: getattr(args, key) for key in ("pool", "weights", "tokenizer")}
    given |= input_options(args)
    rule = {key: getattr(args, key) for key in ("margin", "pairs", "metric")}
    return given | {"params": single(args.set), "rule": rule | {"budget_s": args.budget}}


def single(settings: list[str]) -> dict[str, str]:
    found = sweep(settings)
    for key, values in found.items():
        if len(values) > 1:
            raise InputError(
                f"A comparison takes one value of {key}. To compare two values, write "
                f"compare A A --set-a {key}={values[0]} --set-b {key}={values[1]}."
            )
    return {key: values[0] for key, values in found.items()}


def share(text: str) -> float:
    """`2%`, `2` and `0.02` are all 2 %. Between 0.25 and 1 a bare number could be either."""
    number = _number(text.strip().removesuffix("%"))
    if text.strip().endswith("%") or number >= 1:
        number /= 100
    elif number > 0.25:
        raise argparse.ArgumentTypeError(f"write {text}% or {number:.0%}, whichever you mean")
    if not 0 < number < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not between 0% and 100%; write it like 2%")
    return number


def seconds(text: str) -> float:
    number = _number(text)
    number = span_s(text) if math.isnan(number) else number
    if not 0 < number < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above 0")
    return number


def pairs(text: str) -> int:
    if (number := positive(text)) < FEWEST_PAIRS:
        raise argparse.ArgumentTypeError(f"a 95 % interval takes at least {FEWEST_PAIRS} pairs")
    return number


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
