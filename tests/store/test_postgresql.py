"""PostgreSQL as people run it: with their own settings, and behind PgBouncer."""

import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import psycopg
import pytest

from coldlap.core.errors import StoreError
from coldlap.store import database
from coldlap.store.home import Home
from coldlap.store.results import iter_results, save_results
from coldlap.system.child import Child
from tests.support.cli import eventually
from tests.support.programs import require
from tests.support.results import a_result
from tests.support.servers import free_port


def ask(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchone()[0] if cursor.description else None


@pytest.fixture
def pooled_url(postgres, postgres_url):
    """PgBouncer in transaction mode, with one server connection that all its clients share."""
    port, name = free_port(), postgres_url.rpartition("/")[2]
    url = f"postgresql://coldlap@127.0.0.1:{port}/{name}"

    def answers():
        with suppress(psycopg.OperationalError):
            return ask(url, "SELECT 1")

    with tempfile.TemporaryDirectory() as folder:
        (settings := Path(folder, "pgbouncer.ini")).write_text(
            f"[databases]\n{name} = host=127.0.0.1 port={postgres.port} user=coldlap\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 1\n"
        )
        pgbouncer = shutil.which("pgbouncer", path="/usr/sbin")
        pgbouncer = pgbouncer or require("pgbouncer", "apt install pgbouncer")
        as_nobody = ["-u", "nobody"] * (os.geteuid() == 0)
        with Child([pgbouncer, *as_nobody, settings]) as pooler:
            eventually(answers, explain=pooler.output)
            yield url


def test_two_machines_share_a_store_through_pgbouncer(tmp_path, pooled_url):
    with closing(Home(tmp_path, pooled_url)) as one, closing(Home(tmp_path, pooled_url)) as other:
        # Often enough for the driver to want to prepare the statements.
        for home in [one, other] * 8:
            save_results(home.db, [a_result()])
        assert len(list(iter_results(one.db))) == 16


def test_the_options_in_the_address_hold(tmp_path, postgres_url):
    ask(postgres_url, "CREATE SCHEMA lab")
    with closing(Home(tmp_path, f"{postgres_url}?options=-csearch_path%3Dlab")) as home:
        save_results(home.db, [a_result()])
    assert ask(postgres_url, "SELECT count(*) FROM lab.results") == 1


def test_an_idle_writer_is_cut_off_and_a_slow_reader_is_not(tmp_path, postgres_url, monkeypatch):
    with closing(Home(tmp_path, postgres_url)) as home:
        save_results(home.db, [a_result(), a_result()])
    monkeypatch.setattr(database, "_BUSY_S", 0.2)
    monkeypatch.setattr("coldlap.store.results._BATCH", 1)
    idle = "SELECT count(*) FROM pg_stat_activity WHERE state = 'idle in transaction'"
    idle += " AND datname = current_database()"
    with closing(Home(tmp_path, postgres_url)) as home:
        next(reading := iter_results(home.db))
        with pytest.raises(StoreError), home.db.write():
            eventually(lambda: ask(postgres_url, idle) <= 1)
        assert len(list(reading)) == 1


def test_a_writer_sees_the_one_before_it_whatever_the_servers_default(tmp_path, postgres_url):
    name = postgres_url.rpartition("/")[2]
    ask(postgres_url, f"ALTER DATABASE {name} SET default_transaction_isolation = serializable")

    def count(db):
        with db.write():
            return len(list(iter_results(db)))

    with (
        closing(Home(tmp_path, postgres_url)) as one,
        closing(Home(tmp_path, postgres_url)) as other,
        ThreadPoolExecutor() as threads,
    ):
        first, second = one.db, other.db
        with first.write():
            save_results(first, [a_result()])
            seen = threads.submit(count, second)
            eventually(lambda: ask(postgres_url, "SELECT count(*) FROM pg_locks WHERE NOT granted"))
        assert seen.result() == 1
