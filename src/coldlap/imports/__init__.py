"""Reads other people's files: an importer for each format, and what they all build on.

An importer is a module that an entry point of `coldlap.importers` names. See `Importer`.
"""

from coldlap.imports.draft import Draft
from coldlap.imports.importer import Importer
from coldlap.imports.source import Source

__all__ = ["Draft", "Importer", "Source"]
