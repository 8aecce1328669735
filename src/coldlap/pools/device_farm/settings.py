"""What the file of a Device Farm pool may set."""

import os
from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from coldlap.core.abilities import PoolAbilities
from coldlap.core.base import Spec
from coldlap.leases.readiness import Cooldown
from coldlap.pools.iphone.settings import AbsoluteCooldown
from coldlap.pools.shell.settings import AndroidPool

PROJECT_VARIABLE = "COLDLAP_FARM_PROJECT"
SETUP_MINUTES = 3
"""What Device Farm adds to each run, even beyond its timeout."""
LEAST_TIMEOUT_MINUTES, MOST_TIMEOUT_MINUTES = 5, 150
ROOM_MINUTES = MOST_TIMEOUT_MINUTES - SETUP_MINUTES
"""What the longest run leaves for laps."""
_ANDROID_ONLY = ("root", "clocks", "iterations", "warmup", "max_drift", "threads", "apk")


class Budget(Spec):
    minutes_per_run: NonNegativeFloat = 120
    """The cap for all the jobs of one run of any experiment on this pool."""
    minutes_per_day: NonNegativeFloat = 240
    """The cap for this pool from midnight UTC, across all machines that share the store."""
    lap_minutes: PositiveFloat = Field(1.5, le=ROOM_MINUTES)
    """What a lap is expected to take, cooling included."""
    language_lap_minutes: PositiveFloat = Field(3, le=ROOM_MINUTES)
    """The same for a language model."""
    usd_per_minute: NonNegativeFloat = 0.17
    """The price, which is used only for estimates."""

    def minutes_a_lap(self, *, language: bool) -> float:
        return self.language_lap_minutes if language else self.lap_minutes


class Select(Spec):
    """Which phones of the fleet. All that is given has to hold."""

    pool: str | None = None
    """A Device Farm device pool, by name or ARN. A job runs on one member, not on each."""
    model: str | None = None
    """A model's whole name, with or without its maker. The selection must leave one model."""
    os: str | None = None
    """Such as "17", which takes 17.4.1 too. Among public phones the newest in service is used."""
    instance: str | None = Field(None, pattern=r"^arn:aws:devicefarm:.*:deviceinstance:")
    """One private device, by its ARN."""
    label: str | None = None
    """The private devices that have this label."""

    @model_validator(mode="after")
    def _names_phones(self) -> Self:
        if not (self.pool or self.model or self.instance or self.label):
            raise ValueError("give a pool, a model, an instance or a label")
        return self


class Settings(AndroidPool):
    """An iOS pool leaves Android's own settings out."""

    driver: ClassVar[str] = "coldlap.pools.device_farm.driver:PoolDriver"

    platform: Literal["android", "ios"]  # type: ignore[assignment]
    fleet: Literal["public", "private"]
    """AWS's shared phones, or your own. A pool's name keeps to the fleet on which it first ran."""
    select: Select
    project: str | None = None
    """The project's name or ARN. The default is `$COLDLAP_FARM_PROJECT`."""
    profile: str | None = None
    """An AWS profile, in place of the usual search for credentials."""
    budget: Budget = Budget()
    """Caps and estimates, in device minutes."""
    unmetered: bool = False
    """Whether to use slots that the account has bought. Without it, runs are metered."""
    parallel: int = Field(1, ge=1, le=5)
    """How many jobs of one run go at once, up to 5."""
    cooldown: AbsoluteCooldown = Cooldown()
    apk: Path | None = None
    """An app to install. It is never started."""
    test_type: str | None = Field(None, pattern=r"^APPIUM_(WEB_)?(NODE|PYTHON|RUBY|JAVA_\w+)$")
    """How Device Farm checks the package; no Appium runs. The default is `APPIUM_WEB_NODE`, or
    `APPIUM_NODE` with an app."""
    package_files: Path | None = None
    """A folder to add to the test package, such as the `wheelhouse/`, `tests/` and
    `requirements.txt` that `APPIUM_PYTHON` requires."""
    test_host: str | None = Field(None, pattern=r"^\w+$")
    """Pins a test host, such as `macos_tahoe`. By default AWS picks one that suits the phone."""
    poll_s: PositiveFloat = 15
    """The time between checks on a run."""
    resume_within_s: NonNegativeFloat = 900
    """How long a run whose process died may go on, so that a resume can attach to it."""

    @model_validator(mode="before")
    @classmethod
    def _runtime_of_platform(cls, value: object) -> object:
        if isinstance(value, dict) and value.get("platform") == "ios":
            return {"runtime": "ios", **value}
        return value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.private and (self.select.instance or self.select.label or self.root):
            raise ValueError("root, select.instance and select.label need 'fleet: private'")
        for name in _ANDROID_ONLY if self.platform == "ios" else ():
            if getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"{name} has no meaning on an iPhone; remove it")
        if ("WEB" in self.test) == self._has_app:
            raise ValueError("test_type must be an APPIUM_WEB_ one exactly when there is no app")
        return self

    def sustaining(self, seconds: float) -> Self:
        """Each lap is booked for its work, and for as long again to cool."""
        names = ("lap_minutes", "language_lap_minutes")
        longer = {name: getattr(self.budget, name) + 2 * seconds / 60 for name in names}
        return (
            super()
            .sustaining(seconds)
            .model_copy(update={"budget": self.budget.model_copy(update=longer)})
        )

    @property
    def private(self) -> bool:
        return self.fleet == "private"

    @property
    def metered(self) -> bool:
        """Whether it is paid by the minute, and not by subscription."""
        return not (self.private or self.unmetered)

    @property
    def project_name(self) -> str | None:
        return self.project or os.environ.get(PROJECT_VARIABLE, "").strip() or None

    @property
    def test(self) -> str:
        # Device Farm checks a Python package for pytest's wheels, and takes any zip as Node's.
        return self.test_type or ("APPIUM_NODE" if self._has_app else "APPIUM_WEB_NODE")

    @property
    def _has_app(self) -> bool:
        return self.platform != "android" or self.apk is not None

    @property
    def abilities(self) -> PoolAbilities:
        return PoolAbilities(more_laps=False, costly_batches=True, paid=True)

    @property
    def runners(self) -> tuple[str, ...]:
        return ("xctest",) if self.platform == "ios" else super().runners


class FromAddedBundle(Settings):
    """For the doctor: an iPhone pool that runs its build as it would run the second of two."""
