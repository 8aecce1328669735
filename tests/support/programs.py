"""Finds the system programs that tests need."""

import os
import shutil
import sysconfig
from pathlib import Path

import pytest


def require(name, how):
    """Its path. Without it the test is skipped, except in CI, where it fails."""
    postgres = map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))
    # What pip installed comes first, since the system's cmake may be too old.
    folders = [sysconfig.get_path("scripts"), os.environ["PATH"], *postgres]
    if found := shutil.which(name, path=os.pathsep.join(folders)):
        return found
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up(f"This test needs {name}: {how}")
