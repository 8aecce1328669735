"""Finds the system programs that tests need."""

import os
import shutil
from pathlib import Path

import pytest


def require(name, how):
    """Its path. Without it the test is skipped, except in CI, where it fails."""
    postgres = map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))
    if found := shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *postgres])):
        return found
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up(f"This test needs {name}: {how}")
