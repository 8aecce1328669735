import importlib
import pkgutil

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import coldlap.store
from coldlap.core.errors import InputError, StoreError
from coldlap.store.database import VERSION_TABLE
from coldlap.store.home import Home
from coldlap.store.results import iter_results, save_results
from coldlap.store.schema import metadata
from tests.support.results import a_result


def test_the_migrations_make_exactly_the_tables_that_the_code_uses(any_home):
    for module in pkgutil.iter_modules(coldlap.store.__path__, "coldlap.store."):
        importlib.import_module(module.name)
    with any_home.db.read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []


def test_a_store_from_a_newer_version_is_refused_untouched(home):
    with home.db.write() as connection:
        connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    home.close()
    before = (home.path / "coldlap.db").read_bytes()
    with pytest.raises(InputError, match="Upgrade coldlap"):
        _ = Home(home.path).db
    assert (home.path / "coldlap.db").read_bytes() == before


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "coldlap.db").write_text("notes, " * 100)
    with pytest.raises(StoreError, match=r"coldlap\.db failed: file is not a database"):
        _ = Home(tmp_path).db


@pytest.mark.parametrize(
    "url", ["postgresql://me:hunter2@127.0.0.1:9/x", "mysql://me:hunter2@x/y", "hunter2"]
)
def test_an_error_about_the_database_keeps_its_password(tmp_path, url):
    with pytest.raises((StoreError, InputError)) as caught:
        _ = Home(tmp_path, url).db
    assert "hunter2" not in str(caught.value)


def test_writes_inside_a_write_stand_or_fall_with_it(any_home):
    def store_two_and_fail():
        with any_home.db.write():
            save_results(any_home.db, [a_result(), a_result()])
            assert len(list(iter_results(any_home.db))) == 2
            raise KeyError

    with pytest.raises(KeyError):
        store_two_and_fail()
    assert list(iter_results(any_home.db)) == []


def test_patient_work_outlasts_a_connection_that_is_cut_in_a_write(tmp_path, postgres_url):
    db, result, cuts = Home(tmp_path, postgres_url).db, a_result(), [True]

    def work():
        with db.write() as connection:
            save_results(db, [result])
            if cuts and cuts.pop():
                connection.exec_driver_sql("SELECT pg_terminate_backend(pg_backend_pid())")

    db.patiently(work)
    assert (cuts, list(iter_results(db))) == ([], [result])
