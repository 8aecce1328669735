"""Latency numbers you can believe, for ExecuTorch models on cool phones."""

__version__ = "0.1.0"
