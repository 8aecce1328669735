"""Statistics, verdicts, changes and requirements. All of it is pure."""
