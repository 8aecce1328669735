"""Figures, as the JSON that plotly.js draws. Pure."""
