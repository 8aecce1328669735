"""The arguments by which `run`, `report` and `choose` take requirements."""

import argparse


def add_requirement_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--require",
        action="append",
        default=[],
        metavar="LIMIT",
        help="exit with 3 unless this holds, as in 'p90_ms<20' or 'quality>=0.9'; repeatable",
    )
    parser.add_argument(
        "--fail-if-unsure",
        action="store_true",
        help="also exit with 3 if a requirement's limit lies within the interval",
    )
