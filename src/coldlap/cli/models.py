"""`coldlap models`: the lab's models and configs."""

import argparse

from rich.console import Console

from coldlap import api
from coldlap.cli.frame import Reply, table
from coldlap.lab.lab import Lab


def arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none of its own."""


def execute(args: argparse.Namespace) -> Reply:
    listed, known = api.models(lab=args.lab), list(Lab.open(args.lab).configs.values())

    def render(console: Console) -> None:
        grid = table("model", "weights", "configs", "about")
        for model in listed:
            configs = [
                f"{config} (cached: {', '.join(weights)})"
                if (weights := model.cached.get(config))
                else config
                for config in dict.fromkeys([*model.configs, *model.cached])
            ]
            names = "\n".join([model.name, *(f"  or {alias}" for alias in model.aliases)])
            grid.add_row(names, model.weights, "\n".join(configs), model.description)
        console.print(grid)
        grid = table("config", "about")
        for each in known:
            grid.add_row(each.name, each.description)
        console.print("", grid)

    return Reply({"models": listed, "configs": known}, render)
