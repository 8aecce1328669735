import pytest

from coldlap.imports.files import import_files
from coldlap.imports.source import Hints
from coldlap.store.results import iter_results


@pytest.fixture
def load(home, tmp_path):
    """Imports text or bytes. Gives the answer, and all that the store then holds."""

    def write_and_import(content, name="history.txt", **hints):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return import_files(home, [path], Hints(**hints)), list(iter_results(home.db))

    return write_and_import
