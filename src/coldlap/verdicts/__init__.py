"""Compares, finds changes, confirms them, bisects and reproduces."""
