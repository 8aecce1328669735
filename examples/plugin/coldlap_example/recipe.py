"""`recipe: undelegated` leaves every operator to ExecuTorch's own kernels."""

from typing import Any

from executorch.exir import to_edge


def lower(exported: Any, calibration: Any) -> Any:
    return to_edge(exported)
