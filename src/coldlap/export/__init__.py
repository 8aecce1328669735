"""Configs, weights and the program cache."""
