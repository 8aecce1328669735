"""Reads a team's history and logs, as people really save them."""
