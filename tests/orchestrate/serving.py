"""`coldlap up` and `coldlap worker` in the background, and a webhook that listens to them."""

import json
import logging
import os
import signal
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch

import httpx
import psutil

from coldlap.lab.lab import Lab
from coldlap.orchestrate.current import session
from coldlap.store.home import Home
from tests.support.cli import coldlap, coldlap_here, eventually, is_gone, start

DEAD_PROXIES = {
    "HTTP_PROXY": "http://127.0.0.1:9",
    "ALL_PROXY": "socks://127.0.0.1:9",
    "no_proxy": "example.test",
}
"""Whatever goes through these fails."""


class Machine:
    """One machine's environment, and the server command that runs there."""

    def __init__(self, folder, env):
        self.env = os.environ | env | {"COLDLAP_HOME": str(folder / "home")}
        self.log = folder / "serving.log"
        folder.mkdir(exist_ok=True)

    def coldlap(self, *arguments):
        return coldlap(*arguments, env=self.env)

    def as_here(self, **more):
        """Inside, this process has the machine's environment."""
        return patch.dict(os.environ, self.env | more)

    def coldlap_here(self, *arguments):
        with self.as_here():
            return coldlap_here(*arguments)

    @contextmanager
    def serving(self, *arguments):
        with start(*arguments, "--json", log=self.log, env=self.env) as self.process:
            try:
                self.announced = json.loads(eventually(self._announcement, 400, self.log.read_text))
                yield self
            finally:
                if self.process.poll() is None:
                    self.end(signal.SIGTERM)

    def end(self, number):
        children = psutil.Process(self.process.pid).children(recursive=True)
        self.process.send_signal(number)
        status = self.process.wait(120)
        eventually(lambda: all(is_gone(child.pid) for child in children))
        return status

    def _announcement(self):
        assert self.process.poll() is None, self.log.read_text()
        return next((line for line in self.log.read_text().splitlines() if line[:1] == "{"), None)


class Api:
    """Prefect's REST API."""

    def __init__(self, url, auth=None):
        self.http = httpx.Client(base_url=url, auth=auth, trust_env=False, timeout=120)

    def post(self, path, **body):
        return json.loads(self.send("POST", path, body).raise_for_status().content or "null")

    def send(self, method, path, body=None, headers=None):
        """As Prefect's own client does, it asks again while the server's database is busy."""
        for _ in range(30):
            answer = self.http.request(method, path, json=body, headers=headers)
            if answer.status_code != 503:
                break
            time.sleep(0.5)
        return answer

    def deployments(self):
        return {each["name"]: each for each in self.post("/deployments/filter")}

    def create(self, deployment, **parameters):
        """A run of the deployment that no worker takes."""
        path = f"/deployments/{self.deployments()[deployment]['id']}/create_flow_run"
        return self.post(path, parameters=parameters, state={"type": "PENDING"})["id"]

    def runs(self, deployment):
        chosen = {"deployments": {"name": {"any_": [deployment]}}}
        return self.post("/flow_runs/filter", **chosen, sort="EXPECTED_START_TIME_ASC")

    def state(self, run):
        return self.send("GET", f"/flow_runs/{run}").raise_for_status().json()["state"]

    def ending(self, run):
        """The type of the state in which the run ends."""
        ends = {"COMPLETED", "FAILED", "CRASHED", "CANCELLED"}
        return eventually(
            lambda: {self.state(run)["type"]} & ends, 400, lambda: self.logs(run)
        ).pop()

    def set_state(self, run, kind, **more):
        self.post(f"/flow_runs/{run}/set_state", state={"type": kind, **more})

    def logs(self, run):
        lines = self.post("/logs/filter", logs={"flow_run_id": {"any_": [run]}})
        return "\n".join(line["message"] for line in lines)


@contextmanager
def in_session():
    """Connects this process to the server. Afterwards it logs to no run's page any more."""
    logger = logging.getLogger("coldlap")
    with (
        patch.dict(os.environ),
        patch.object(logger, "handlers", list(logger.handlers)),
        session(Home.open(), Lab.open()),
    ):
        yield


def run_here(run):
    """Does what a worker's new process does with the run, and so spares importing Prefect anew."""
    with in_session():
        from prefect.client.orchestration import get_client
        from prefect.exceptions import Abort
        from prefect.flow_engine import run_flow
        from prefect.flows import load_flow_from_entrypoint

        with get_client(sync_client=True) as client:
            flow_run = client.read_flow_run(run)
            entry_point = client.read_deployment(flow_run.deployment_id).entrypoint
        with suppress(Abort):
            run_flow(load_flow_from_entrypoint(entry_point), flow_run=flow_run, return_type="state")
    return run


@contextmanager
def webhook():
    """Yields its address, whose path is a secret, and the list of what was posted to it."""
    heard = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def do_GET(self):
            self.send_error(404)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/hook-secret", heard
        server.shutdown()
