"""Reads other tools' files. Each format has an importer, as `files.Importer` describes."""

from coldlap.imports.draft import Draft

__all__ = ["Draft"]
