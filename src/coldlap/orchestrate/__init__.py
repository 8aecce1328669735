"""Prefect tasks, deployments and the server. No other package imports Prefect."""
