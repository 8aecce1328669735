"""The Measure page: from its form to a checked plan, and from there to a run in Prefect."""
