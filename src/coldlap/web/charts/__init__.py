"""Charts: `svg.py` lays out SVG, and the others make the JSON that plotly.js draws. Pure."""
