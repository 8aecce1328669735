"""Real PostgreSQL and S3 servers on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

import boto3
import httpx
import psycopg

from coldlap.system.child import Child
from tests.support.cli import eventually
from tests.support.programs import require

KEYS = {"AWS_ACCESS_KEY_ID": "dummy-key", "AWS_SECRET_ACCESS_KEY": "dummy-secret-never-shown"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Postgres:
    def __init__(self, under=None):
        self._bin = Path(require("initdb", "apt install postgresql")).resolve().parent
        self._data, self.port = Path(tempfile.mkdtemp("-pg", "coldlap", under)), free_port()
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self._data, self._user)
        self._run("initdb", "-A", "trust", "-U", "coldlap", "-E", "UTF8", "--no-sync")
        self.start()

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self._data} -F -N 400"
        self._run("pg_ctl", "-w", "-l", self._data / "log", "-o", options, "start")

    def stop(self, mode="fast"):
        """`immediate` is a crash."""
        self._run("pg_ctl", "-w", "-m", mode, "stop")

    def is_running(self):
        with suppress(subprocess.CalledProcessError):
            self._run("pg_ctl", "status")
            return True
        return False

    def new_database(self):
        name, server = f"t{uuid.uuid4().hex}", f"postgresql://coldlap@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def close(self):
        self.stop()
        shutil.rmtree(self._data)

    def _run(self, program, *arguments):
        argv = [self._bin / program, "-D", self._data, *arguments]
        subprocess.run(argv, user=self._user, cwd="/", check=True, stdout=subprocess.DEVNULL)


class S3:
    """MinIO."""

    def __init__(self, folder):
        self._program = require("minio", "install conda-forge's minio-server, and put it on PATH")
        self._folder, self.port = folder, free_port()
        self.endpoint = f"http://127.0.0.1:{self.port}"
        key, secret = KEYS.values()
        self.client = boto3.Session(key, secret).client(
            "s3", "us-east-1", endpoint_url=self.endpoint
        )
        self.start()

    def start(self):
        key, secret = KEYS.values()
        settings = {"MINIO_ROOT_USER": key, "MINIO_ROOT_PASSWORD": secret}
        quiet = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "HOME": str(self._folder)}
        address = f"127.0.0.1:{self.port}"
        argv = [self._program, "server", "--quiet", "--address", address, self._folder / "data"]
        self._child = Child(argv, env=settings | quiet)
        eventually(self._is_ready, explain=self._child.output)

    def stop(self):
        self._child.close()

    def new_bucket(self):
        """It keeps versions, so that a key written twice shows."""
        name = f"t{uuid.uuid4().hex}"
        self.client.create_bucket(Bucket=name)
        self.client.put_bucket_versioning(
            Bucket=name, VersioningConfiguration={"Status": "Enabled"}
        )
        return name

    def writes(self, bucket, prefix=""):
        """The key of every write so far."""
        pages = self.client.get_paginator("list_object_versions").paginate(
            Bucket=bucket, Prefix=prefix
        )
        return [version["Key"] for page in pages for version in page.get("Versions", [])]

    def _is_ready(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.endpoint}/minio/health/cluster", trust_env=False).is_success
