"""`coldlap models`: the catalog."""

import argparse

from rich.console import Console

from coldlap import api
from coldlap.cli.frame import Reply, table


def arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none of its own."""


def execute(args: argparse.Namespace) -> Reply:
    listed = api.models(lab=args.lab)

    def render(console: Console) -> None:
        grid = table("model", "weights", "configs", "about")
        for model in listed:
            configs = [
                f"{config} (cached: {', '.join(weights)})"
                if (weights := model.cached.get(config))
                else config
                for config in model.configs
            ]
            names = "\n".join([model.name, *(f"  or {alias}" for alias in model.aliases)])
            grid.add_row(names, model.weights, "\n".join(configs), model.description)
        console.print(grid)

    return Reply({"models": listed}, render)
