"""Uploads a run's cargo, and words the request that schedules it."""

from typing import Any

from coldlap.core.errors import InputError
from coldlap.pools.device_farm.cargo import Cargo
from coldlap.pools.device_farm.client import Client
from coldlap.pools.device_farm.parcel import Parcel, members_of
from coldlap.pools.device_farm.settings import Settings
from coldlap.pools.device_farm.uploads import upload
from coldlap.store.farm import Booking


def upload_cargo(
    client: Client, project: str, pool: Settings, cargo: Cargo, slot: int
) -> dict[str, str]:
    """The ARNs of the `package`, and of any `data` and `app`, for a run that has this slot."""
    if pool.package_files and not pool.package_files.is_dir():
        raise InputError(
            f"package_files of the pool {pool.name} is no folder: {pool.package_files}"
        )
    extras = members_of(pool.package_files) if pool.package_files else {}
    parcels = {
        "package": Parcel(f"{pool.test}_TEST_PACKAGE", ".zip", extras | cargo.package),
        "data": Parcel("EXTERNAL_DATA", ".zip", cargo.data) if cargo.data else None,
        "app": cargo.steps[slot].app,
    }
    return {role: upload(client, project, parcel) for role, parcel in parcels.items() if parcel}


def request_for(
    client: Client, pool: Settings, booking: Booking, uploads: dict[str, str], spec: str
) -> dict[str, Any]:
    parcel = Parcel(f"{pool.test}_TEST_SPEC", ".yml", spec.encode())
    attribute = "INSTANCE_ARN" if booking.private else "ARN"
    return {
        "projectArn": booking.project,
        "name": booking.name,
        **({"appArn": uploads["app"]} if "app" in uploads else {}),
        "test": {
            "type": pool.test,
            "testPackageArn": uploads["package"],
            "testSpecArn": upload(client, booking.project, parcel),
        },
        "deviceSelectionConfiguration": {
            "filters": [{"attribute": attribute, "operator": "EQUALS", "values": [booking.target]}],
            "maxDevices": 1,
        },
        "configuration": {
            "billingMethod": "UNMETERED" if pool.unmetered else "METERED",
            **({"extraDataPackageArn": uploads["data"]} if "data" in uploads else {}),
        },
        "executionConfiguration": {
            "jobTimeoutMinutes": booking.timeout_minutes,
            # Recording the screen would compete with the laps for the phone.
            "videoCapture": False,
        },
    }
