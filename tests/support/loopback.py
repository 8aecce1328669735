"""The environment in which tests and benchmarks reach nothing but loopback."""

import os

from tests.support.servers import KEYS

_CLOSED_PORT = "9"


def keep_to_loopback():
    for name in list(os.environ):
        if name.startswith(("COLDLAP_", "PREFECT_", "AWS_", "ANDROID_")) or name == "HF_TOKEN":
            del os.environ[name]
    os.environ.update(
        KEYS,
        AWS_EC2_METADATA_DISABLED="true",
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{_CLOSED_PORT}",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        ANDROID_ADB_SERVER_PORT=_CLOSED_PORT,
        HF_TOKEN_PATH=os.devnull,
        DO_NOT_TRACK="1",
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
        PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
    )
