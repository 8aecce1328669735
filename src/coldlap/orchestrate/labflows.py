"""Loads a lab's flows.

A deployment's entry point is `coldlap.orchestrate.labflows.NAME`, so that it holds on any
machine, wherever the lab lies there.
"""

import importlib.util
import sys
from typing import Any

from prefect import Flow

from coldlap.core.errors import InputError
from coldlap.lab.flows import flow_file
from coldlap.lab.lab import Lab
from coldlap.orchestrate.session import current_lab


def load_flow(lab: Lab, name: str) -> Flow[..., Any]:
    file = flow_file(lab, name)
    spec = importlib.util.spec_from_file_location(f"coldlap_flow_{name}", file)
    assert spec
    assert spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise InputError(
            f"{file} does not load: {type(error).__name__}: {error}. Fix it."
        ) from None
    flow = getattr(module, name, None)
    if not isinstance(flow, Flow):
        raise InputError(f"{file} has no flow named {name}. Put @flow on a function of that name.")
    return flow


def __getattr__(name: str) -> Flow[..., Any]:
    if name.startswith("_"):
        raise AttributeError(name)
    return load_flow(current_lab(), name)
