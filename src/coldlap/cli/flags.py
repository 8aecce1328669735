"""The flags that several commands have, each defined once."""

import argparse
from typing import Any

from coldlap.cli.frame import Names

_POOL = "the pool of devices to measure on (default: host, which is this machine)"
_ONE_VALUE: dict[str, Any] = {"action": "append", "default": [], "metavar": "KEY=VALUE"}
_FLAGS: dict[str, dict[str, Any]] = {
    "--pool": {"dest": "pools", "action": Names, "metavar": "NAME", "help": _POOL},
    "--runtime": {
        "metavar": "NAME",
        "help": "the build of ExecuTorch: a release or a runtime of the lab (default: the pool's)",
    },
    "--weights": {
        "choices": ("pretrained", "seeded"),
        "help": "trained weights, or random ones from a fixed seed "
        "(default: as in the model's file)",
    },
    "--tokenizer": {"metavar": "FILE", "help": "run .pte files as language models"},
    "--set-a": _ONE_VALUE | {"help": "set a parameter for side A only"},
    "--set-b": _ONE_VALUE | {"help": "set a parameter for side B only"},
    "--method": {
        "metavar": "NAME",
        "help": "the method to measure (default: forward, or else each one that takes inputs)",
    },
    "--inputs": {
        "metavar": "FILE",
        "help": "feed the tensors in this .npz, .npy, .safetensors or .pt file "
        "(default: the model's)",
    },
    "--shape": {
        "action": "append",
        "default": [],
        "metavar": "INDEX=2x64,8x64",
        "help": "measure a dynamic input at these shapes; the first input's index is 0",
    },
}
INPUT_FLAGS = ("--method", "--inputs", "--shape")


def add_flags(parser: argparse.ArgumentParser, *names: str) -> None:
    for name in names:
        parser.add_argument(name, **_FLAGS[name])


def add_side_flags(parser: argparse.ArgumentParser) -> None:
    """For a command whose sides share one pool and one value of each parameter."""
    parser.add_argument("--pool", default="host", metavar="NAME", help=_POOL)
    parser.add_argument("--set", **_ONE_VALUE, help="set a parameter, as in threads=2")
    add_flags(parser, "--weights", "--tokenizer", *INPUT_FLAGS)
