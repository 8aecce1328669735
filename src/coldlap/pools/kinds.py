"""From a pool's kind to its settings and its driver, which is imported only when it is needed."""

from pkgutil import resolve_name
from typing import Any

from coldlap.core.pool import Pool
from coldlap.plugins import POOLS
from coldlap.pools.base import Driver
from coldlap.store.home import Home


def settings_of(kind: str) -> type[Pool]:
    settings: type[Pool] = POOLS[kind]
    return settings


def driver_for(pool: Pool, home: Home) -> Driver[Any]:
    driver: Driver[Any] = resolve_name(pool.driver)(pool, home)
    return driver
