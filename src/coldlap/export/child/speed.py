"""Settings of the exporting process that shorten an export and do not change its program."""

import gc

import torch.fx.traceback


def speed_up_tracing() -> None:
    # Tracing makes millions of small objects, which the collector would scan over and over.
    gc.set_threshold(100_000)
    # Each graph pass copies every node's whole history, so the time grows with the square of the
    # number of passes. No entry of that history is ever changed, so the copies can share them.
    if history := getattr(torch.fx.traceback, "NodeSource", None):
        history.__deepcopy__ = lambda entry, _: entry
