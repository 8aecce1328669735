"""The registry of pool kinds. A kind is imported only when a pool file names it."""

from importlib import import_module
from typing import Any

from coldlap.core.pool import Pool
from coldlap.pools.base import Driver
from coldlap.store.home import Home

# Each package has `settings.Settings`, a light `Pool`, and `driver.PoolDriver`.
KINDS = {
    "host": "coldlap.pools.host",
    "adb": "coldlap.pools.adb",
    "device_farm": "coldlap.pools.device_farm",
    "iphone": "coldlap.pools.iphone",
}


def settings_of(kind: str) -> type[Pool]:
    settings: type[Pool] = import_module(f"{KINDS[kind]}.settings").Settings
    return settings


def driver_for(pool: Pool, home: Home) -> Driver[Any]:
    driver: Driver[Any] = import_module(f"{KINDS[pool.kind]}.driver").PoolDriver(pool, home)
    return driver
