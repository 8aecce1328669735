"""Intervals, comparison and change detection. Pure."""
