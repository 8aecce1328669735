"""Answers and results as text, Markdown, CSV and v3 records."""
