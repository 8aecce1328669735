"""Where coldlap keeps its state."""

import os
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path

from coldlap.core.addresses import with_quoted_login, without_secrets
from coldlap.core.base import digest
from coldlap.core.errors import InputError
from coldlap.plugins import add_metrics_of_plugins
from coldlap.store.buckets import require_address
from coldlap.store.database import Database, upgrade
from coldlap.system.files import replacing, sha256_of

_SETTINGS = ("COLDLAP_DATABASE_URL", "COLDLAP_PROGRAMS_URL", "COLDLAP_PUBLISH_URL")

_WORTH_KEEPING_BYTES = 2**20


class Home:
    """A folder on this machine, and the addresses of what it may share with others."""

    def __init__(
        self,
        path: Path,
        database_url: str | None = None,
        programs_url: str | None = None,
        publish_url: str | None = None,
    ) -> None:
        add_metrics_of_plugins()
        self.path = path.expanduser().absolute()
        self.database_url = database_url or f"sqlite:///{self.path / 'coldlap.db'}"
        self.programs_url = programs_url
        self.publish_url = publish_url or str(self.path / "published")
        self._db: Database | None = None
        self._opening = threading.Lock()
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot keep state in {self.path}: {error.strerror}. "
                "Set COLDLAP_HOME to a folder that you can write."
            ) from None

    @staticmethod
    def open() -> "Home":
        """The home that the environment names."""
        _quote_proxy_logins()
        path = Path(os.environ.get("COLDLAP_HOME") or user_data_path("coldlap")).expanduser()
        return _shared(path.absolute(), *(os.environ.get(name) for name in _SETTINGS))

    @property
    def db(self) -> Database:
        with self._opening:
            if self._db is None:
                db = Database(self.database_url)
                # SQLite refuses a change of journal, and does not wait, while another is at it.
                with FileLock(self.path / "upgrade.lock"):
                    upgrade(db)
                    _clean_clones(self.path)
                    if db.is_sqlite:
                        with db.read() as connection:
                            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
                        db.erase_old_rows()
                self._db = db
            return self._db

    def await_db(self) -> None:
        """Opens the store, waiting while its server restarts. It is meant for unattended work."""
        Database(self.database_url).patiently(lambda: self.db)

    def require_addresses(self) -> None:
        """Refuses a wrong address for files, before any work ends with nowhere to put them."""
        for url in filter(None, (self.publish_url, self.programs_url)):
            require_address(url)

    def log(self, name: str) -> Path:
        """Returns a free path for a service's log, and keeps that of its last start beside it."""
        path = self.path / "logs" / f"{name}.log"
        path.parent.mkdir(exist_ok=True)
        if path.exists():
            path.replace(path.with_suffix(".previous.log"))
        return path

    def close(self) -> None:
        """Lets go of the database's connections. It opens them again if it is used again."""
        if self._db:
            self._db.close()


def known_sha256(home: Home, path: Path) -> str:
    """Returns a file's hash. That of a large file is remembered, since it takes seconds."""
    stat = path.stat()
    # A file that has only just changed could change again within one tick of its timestamp.
    if stat.st_size < _WORTH_KEEPING_BYTES or time.time() - stat.st_ctime < 2:
        return sha256_of(path)
    note = home.path / "hashes" / digest(str(path), stat.st_ino, stat.st_size, stat.st_ctime_ns)
    if not note.exists():
        with replacing(note) as scratch:
            scratch.write_text(sha256_of(path))
    return note.read_text()


def _quote_proxy_logins() -> None:
    """Escapes the proxies' passwords for all clients, whose errors would quote an unescaped one."""
    for name, proxy in list(os.environ.items()):
        if name.lower() in ("http_proxy", "https_proxy", "all_proxy") and "@" in proxy:
            os.environ[name] = with_quoted_login(proxy if "://" in proxy else f"http://{proxy}")


def _clean_clones(home: Path) -> None:
    """Drops the secrets that earlier releases let git write into the clones of runtimes."""
    for config in home.glob("runtimes/checkouts/*/*/.git/config"):
        with suppress(OSError, ValueError):
            if without_secrets(text := config.read_text()) == text:
                continue
            names = ("FETCH_HEAD", "logs/**/*", "modules/**/config")
            others = (file for name in names for file in config.parent.rglob(name))
            for file in filter(Path.is_file, (*others, config)):
                text = file.read_text(errors="surrogateescape")
                file.write_text(without_secrets(text), errors="surrogateescape")


@cache
def _shared(path: Path, *urls: str | None) -> Home:
    return Home(path, *urls)
