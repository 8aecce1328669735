"""The ledger of Device Farm runs. Each is written down before it is asked for."""

from collections import defaultdict
from datetime import UTC, date, datetime

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Double,
    Index,
    Integer,
    Table,
    Text,
    case,
    func,
    insert,
    select,
    update,
)

from coldlap.core.base import Record
from coldlap.core.words import DAY_S
from coldlap.store.database import Database, now
from coldlap.store.schema import metadata
from coldlap.system.machine import has_died, this_process

_SILENCE_S = 900
"""How long a watcher on another machine may be silent before it counts as dead."""

bookings = Table(
    "farm_bookings",
    metadata,
    Column("name", Text, primary_key=True),
    Column("pool", Text, nullable=False),
    Column("private", Boolean, nullable=False),
    Column("run", Text, nullable=False),
    Column("job", Text, nullable=False, index=True),
    Column("batch", Text, nullable=False),
    Column("slots", JSON, nullable=False),
    Column("project", Text, nullable=False),
    Column("target", Text, nullable=False),
    Column("timeout_minutes", Integer, nullable=False),
    Column("minutes", Double, nullable=False),
    Column("metered_minutes", Double),
    Column("arn", Text),
    Column("process", Text),
    Column("booked_at", Double, nullable=False),
    Column("watched_at", Double, nullable=False),
    Index("ix_farm_bookings_pool", "pool", "booked_at"),
)
_C = bookings.c


class Booking(Record):
    """One Device Farm run, which carries some of the laps of a batch."""

    name: str
    """The run's name in Device Farm, by which it is found when its ARN never arrived."""
    pool: str
    private: bool
    run: str
    job: str
    batch: str
    """A hash of the batch's workloads."""
    slots: tuple[int, ...]
    project: str
    target: str
    """The ARN of a private unit, or of a kind of public phone."""
    timeout_minutes: int
    minutes: float
    """The most that it can take, until it is settled to what it took."""
    metered_minutes: float | None = None
    """None until it is settled."""
    arn: str | None = None
    process: str | None = None
    """Who waits for it, if anyone."""
    booked_at: float = 0
    watched_at: float = 0

    @property
    def next_step(self) -> str:
        """What a user does to go on with it. A comparison is a run of its own, with no resume."""
        own = self.run == self.job
        return "repeat the command" if own else f"run `coldlap run --resume {self.run}`"

    def watched(self, at: float) -> bool:
        alive = not has_died(self.process) and at - self.watched_at < _SILENCE_S
        return self.process is not None and alive

    def abandoned(self, at: float) -> bool:
        """Whether a crash, within the last day, left it with nobody to read its laps."""
        return self.process is not None and not self.watched(at) and at - self.booked_at < DAY_S


class Usage(Record):
    day: date
    pool: str
    minutes: float
    """A run that is not settled yet counts at the most that it can take."""
    metered_minutes: float


def add(connection: Connection, booking: Booking) -> Booking:
    at = now(connection)
    booking = booking.but(process=this_process(), booked_at=at, watched_at=at)
    connection.execute(insert(bookings).values(booking.model_dump()))
    return booking


def amend(db: Database, booking: Booking, **changes: object) -> Booking:
    with db.write() as connection:
        connection.execute(update(bookings).where(_C.name == booking.name).values(changes))
    return booking.but(**changes)


def settle(db: Database, booking: Booking, minutes: float, metered_minutes: float) -> None:
    amend(db, booking, minutes=minutes, metered_minutes=metered_minutes)


def touch(db: Database, booking: Booking) -> None:
    """Shows others that this process waits for the booking's run."""
    with db.write() as connection:
        this = update(bookings).where(_C.name == booking.name)
        connection.execute(this.values(process=this_process(), watched_at=now(connection)))


def give_up(db: Database, booking: Booking, unwatched_s: float) -> bool:
    """Gives up a booking that was unwatched for `unwatched_s`, and returns whether it did."""
    with db.write() as connection:
        since = max(now(connection) - unwatched_s, 0)
        this = update(bookings).where(_C.name == booking.name, _C.watched_at <= since)
        this = this.where(_C.process == booking.process)
        return bool(connection.execute(this.values(process=None)).rowcount)


def named(db: Database, name: str) -> Booking:
    return _read(db, _C.name == name)[0]


def latest(db: Database, pool: str) -> Booking | None:
    newest = select(func.max(_C.booked_at)).where(_C.pool == pool).scalar_subquery()
    return next(iter(_read(db, _C.pool == pool, _C.booked_at == newest)), None)


def take_over(db: Database, run: str, job: str, batch: str, target: str) -> list[Booking]:
    """This job's earlier bookings for the batch, or else those that a crashed job left for it."""
    with db.write() as connection:
        mine = (_C.job == job) & (_C.batch == batch)
        if not _where(connection, mine):
            alike = _where(connection, _C.batch == batch, _C.target == target)
            if lost := next((each for each in alike if each.abandoned(now(connection))), None):
                theirs = update(bookings).where(_C.job == lost.job, _C.batch == batch)
                connection.execute(theirs.values(job=job, run=run))
        watched = update(bookings).where(_C.job == job, _C.process.is_not(None))
        # A job whose program or runtime has changed since will never read its old runs.
        connection.execute(watched.where(_C.batch != batch).values(process=None))
        connection.execute(watched.values(process=this_process(), watched_at=now(connection)))
        return _where(connection, mine)


def of_job(db: Database, job: str) -> list[Booking]:
    return _read(db, _C.job == job)


def unwatched(db: Database, pool: str) -> list[Booking]:
    """Returns the pool's bookings that are not settled, and that no live process waits for."""
    with db.read() as connection:
        unsettled = _where(connection, _C.pool == pool, _C.metered_minutes.is_(None))
        return [booking for booking in unsettled if not booking.watched(now(connection))]


def abandoned(db: Database, pool: str) -> list[Booking]:
    with db.read() as connection:
        watched = _where(connection, _C.pool == pool, _C.process.is_not(None))
        return [booking for booking in watched if booking.abandoned(now(connection))]


def has_used(db: Database, pool: str, *, private: bool) -> bool:
    query = select(_C.name).where(_C.pool == pool, _C.private == private, _C.minutes > 0)
    with db.read() as connection:
        return connection.scalar(query.limit(1)) is not None


def spent(connection: Connection, pool: str, run: str | None) -> tuple[float, float]:
    """Returns the minutes that a pool has used or booked for one run, and since midnight UTC."""
    total = select(func.coalesce(func.sum(_C.minutes), 0)).where(_C.pool == pool)
    in_run = connection.execute(total.where(_C.run == run)).scalar_one()
    return in_run, connection.execute(total.where(_booked_today(connection))).scalar_one()


def metered_today(connection: Connection, project: str | None) -> float:
    """Sums all pools' metered minutes since midnight UTC, with open public runs at their most."""
    minutes = func.coalesce(_C.metered_minutes, case((_C.private, 0), else_=_C.minutes))
    total = select(func.coalesce(func.sum(minutes), 0)).where(_booked_today(connection))
    if project:
        total = total.where(_C.project == project)
    return float(connection.execute(total).scalar_one())


def usage(db: Database, since: float = 0) -> list[Usage]:
    """Device minutes for each UTC day and pool, oldest first."""
    groups: dict[tuple[date, str], list[Booking]] = defaultdict(list)
    for each in _read(db, _C.booked_at >= since):
        groups[datetime.fromtimestamp(each.booked_at, UTC).date(), each.pool].append(each)
    return [
        Usage(
            day=day,
            pool=pool,
            minutes=sum(each.minutes for each in group),
            metered_minutes=sum(each.metered_minutes or 0 for each in group),
        )
        for (day, pool), group in sorted(groups.items())
    ]


def _booked_today(connection: Connection) -> ColumnElement[bool]:
    return _C.booked_at >= now(connection) // DAY_S * DAY_S


def _read(db: Database, *conditions: ColumnElement[bool]) -> list[Booking]:
    with db.read() as connection:
        return _where(connection, *conditions)


def _where(connection: Connection, *conditions: ColumnElement[bool]) -> list[Booking]:
    rows = connection.execute(select(bookings).where(*conditions).order_by(_C.booked_at))
    return [Booking(**row) for row in rows.mappings()]
