"""`coldlap models`: the lab's models and configs."""

import argparse

from rich.console import Console

from coldlap.cli.frame import Reply, table
from coldlap.lab.lab import Lab
from coldlap.lab.preview import catalog
from coldlap.store.home import Home


def arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none of its own."""


def execute(args: argparse.Namespace) -> Reply:
    lab = Lab.open(args.lab)
    listed, known = catalog(lab, Home.open()), list(lab.configs.values())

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
        if lab.problems:
            console.print("\nThese files are broken, and cannot be used:", style="bold")
        for problem in lab.problems:
            console.print(problem, style="yellow", soft_wrap=True)

    return Reply({"models": listed, "configs": known, "broken": lab.problems}, render)
