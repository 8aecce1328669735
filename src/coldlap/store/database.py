"""The connection to SQLite or PostgreSQL, and the upgrade of its tables to today's format."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from sqlalchemy import URL, Connection, Engine, create_engine, inspect, make_url
from sqlalchemy.exc import (
    ArgumentError,
    DatabaseError,
    DBAPIError,
    InterfaceError,
    InternalError,
    OperationalError,
)
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from coldlap.core.addresses import with_quoted_login, without_secrets
from coldlap.core.errors import InputError, StoreError

T = TypeVar("T")

_WRITE_LOCK = 0x636F6C646C6170
_BUSY_S = 60
_RESTART_S = 60
_OUTAGES = (OperationalError, InterfaceError, InternalError, DatabaseError)
"""Any other error of the database is a mistake in a query."""

MIGRATIONS = Path(__file__).with_name("migrations")
VERSION_TABLE = "coldlap_version"
"""Not Alembic's usual name, so that the store can share a database with Prefect."""


class _Writing(threading.local):
    connection: Connection | None = None


class Database:
    """Reads run side by side. Writes take turns, across processes and machines."""

    def __init__(self, url: str) -> None:
        self._engine = _engine(url)
        self.is_sqlite = self._engine.dialect.name == "sqlite"
        self.name = without_secrets(self._engine.url.render_as_string())
        self._has_answered = False
        self._silent_since: float | None = None
        # Threads queue here, or those that wait to write would hold every connection.
        self._turn = threading.Lock()
        self._writing = _Writing()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        if self._writing.connection:
            yield self._writing.connection
            return
        try:
            with self._connect() as connection:
                yield connection
        except DBAPIError as error:
            if type(error) not in _OUTAGES:
                raise
            raise self._failure(error) from error

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Reads that all see the store as it was at the first of them."""
        with self.read() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction, which sees every write before it. Reads and writes inside join it."""
        if self._writing.connection:
            yield self._writing.connection
            return
        with self._turn, self.read() as connection:
            for statement in ["BEGIN IMMEDIATE"] if self.is_sqlite else _begin_on_postgresql():
                connection.exec_driver_sql(statement)
            self._writing.connection = connection
            try:
                yield connection
            finally:
                self._writing.connection = None
            connection.commit()

    def patiently(self, work: Callable[[], T]) -> T:
        """Repeats work that is safe to repeat, while a server restarts or gets its disk back."""
        return Retrying(
            retry=retry_if_exception_type(StoreError),
            stop=stop_after_delay(0 if self.is_sqlite else _RESTART_S),
            wait=wait_fixed(1),
            reraise=True,
        )(work)

    def erase_old_rows(self) -> None:
        """Writes a SQLite file anew if a migration asked for it, after removing secrets."""
        with self.read() as connection:
            if connection.exec_driver_sql("PRAGMA user_version").scalar():
                # The request goes first, so that a disk without room fails only one command.
                for step in (
                    "PRAGMA user_version = 0",
                    "VACUUM",
                    "PRAGMA wal_checkpoint(TRUNCATE)",
                ):
                    connection.exec_driver_sql(step)

    def close(self) -> None:
        self._engine.dispose()

    def _connect(self) -> Connection:
        while True:
            try:
                connection = self._engine.connect()
            except OperationalError:
                self._silent_since = since = self._silent_since or time.monotonic()
                # A server that has answered before is probably restarting, and not misconfigured.
                restarting = self._has_answered and not self.is_sqlite
                if not restarting or time.monotonic() - since >= _RESTART_S:
                    raise
                time.sleep(0.5)
            else:
                self._has_answered, self._silent_since = True, None
                return connection

    def _failure(self, error: DBAPIError) -> StoreError:
        cause = str(error.orig).strip().partition("\n")[0]
        return StoreError(
            f"The store {self.name} failed: {cause}. "
            "Check that it is a coldlap database, is reachable and has free disk space."
        )


def now(connection: Connection) -> float:
    """The database's clock, on which all machines agree."""
    if connection.dialect.name == "sqlite":
        return time.time()
    query = "SELECT extract(epoch FROM clock_timestamp())"
    return float(connection.exec_driver_sql(query).scalar_one())


def upgrade(db: Database) -> None:
    # Each migration's file begins with its revision, which spares most commands Alembic's import.
    known = sorted(path.name.partition("_")[0] for path in MIGRATIONS.glob("versions/[0-9]*.py"))
    found = revision_of(db)
    if found == known[-1]:
        return
    if found and found not in known:
        raise InputError(
            f"The store {db.name} has format {found}, and this coldlap knows up to {known[-1]}. "
            "It was left untouched. Upgrade coldlap to open it."
        )
    from alembic import command
    from alembic.config import Config

    with db.write() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "head")


def revision_of(db: Database) -> str | None:
    with db.read() as connection:
        if not inspect(connection).has_table(VERSION_TABLE):
            return None
        found: str | None = connection.exec_driver_sql(f"SELECT * FROM {VERSION_TABLE}").scalar()
    return found


def _begin_on_postgresql() -> list[str]:
    """All of it ends with the transaction, so it suits a pooler and spares slow readers."""
    return [
        # A machine that vanishes inside a write must not keep the lock.
        f"SET LOCAL idle_in_transaction_session_timeout = '{_BUSY_S}s'",
        f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})",
    ]


def _engine(address: str) -> Engine:
    url = _parsed(address)
    if url.get_backend_name() == "sqlite":
        # Transactions are begun by hand, so that a write takes its lock before it reads.
        options = {"timeout": _BUSY_S, "isolation_level": None}
        return create_engine(url, connect_args=options, max_overflow=-1)
    try:
        return create_engine(
            url.set(drivername="postgresql+psycopg"),
            # Under a stricter default, a write would see the store as it was before its lock.
            isolation_level="READ COMMITTED",
            pool_pre_ping=True,
            pool_size=2,
            max_overflow=8,
            pool_timeout=600,
            connect_args={
                "connect_timeout": 10,
                "client_encoding": "utf8",
                # Before 1.21, PgBouncer loses prepared statements between transactions.
                "prepare_threshold": None,
            },
        )
    except ModuleNotFoundError:
        raise InputError("PostgreSQL needs a driver. Run: pip install 'psycopg[binary]'") from None


def _parsed(address: str) -> URL:
    try:
        url = make_url(with_quoted_login(address))
        if url.get_backend_name() in ("sqlite", "postgresql", "postgres"):
            return url
    except (ArgumentError, ValueError):
        pass
    raise InputError(
        "COLDLAP_DATABASE_URL is not a database address. "
        "Write sqlite:///PATH, or postgresql://HOST/NAME with any USER:PASSWORD@ before the host."
    )
