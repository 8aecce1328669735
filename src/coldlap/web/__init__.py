"""The dashboard: pages, their JSON API, and the actions that start deployments."""
