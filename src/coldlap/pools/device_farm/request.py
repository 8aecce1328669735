"""Uploads a run's package, and words the request that schedules it."""

from typing import Any

from coldlap.core.errors import InputError
from coldlap.pools.device_farm.client import Client
from coldlap.pools.device_farm.package import Package
from coldlap.pools.device_farm.settings import Settings
from coldlap.pools.device_farm.upload_file import UploadFile, members_of
from coldlap.pools.device_farm.uploads import upload
from coldlap.store.farm import Booking


def upload_package(
    client: Client, project: str, pool: Settings, package: Package
) -> dict[str, str]:
    """The ARNs of the `package` and of any `app`."""
    if pool.package_files and not pool.package_files.is_dir():
        raise InputError(
            f"package_files of the pool {pool.name} is no folder: {pool.package_files}"
        )
    extras = members_of(pool.package_files) if pool.package_files else {}
    files = {
        "package": UploadFile(f"{pool.test}_TEST_PACKAGE", ".zip", extras | package.files),
        "app": package.app,
    }
    return {role: upload(client, project, file) for role, file in files.items() if file}


def request_for(
    client: Client, pool: Settings, booking: Booking, uploads: dict[str, str], spec: str
) -> dict[str, Any]:
    file = UploadFile(f"{pool.test}_TEST_SPEC", ".yml", spec.encode())
    attribute = "INSTANCE_ARN" if booking.private else "ARN"
    return {
        "projectArn": booking.project,
        "name": booking.name,
        **({"appArn": uploads["app"]} if "app" in uploads else {}),
        "test": {
            "type": pool.test,
            "testPackageArn": uploads["package"],
            "testSpecArn": upload(client, booking.project, file),
        },
        "deviceSelectionConfiguration": {
            "filters": [{"attribute": attribute, "operator": "EQUALS", "values": [booking.target]}],
            "maxDevices": 1,
        },
        "configuration": {"billingMethod": "UNMETERED" if pool.unmetered else "METERED"},
        "executionConfiguration": {
            "jobTimeoutMinutes": booking.timeout_minutes,
            # Recording the screen would compete with the laps for the phone.
            "videoCapture": False,
        },
    }
