"""Resolves a runtime's name to one exact build."""
