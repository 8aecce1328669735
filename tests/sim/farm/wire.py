"""The farm's HTTP: the JSON API, and the presigned URLs of its storage."""

import json
import re
from http.server import BaseHTTPRequestHandler

from botocore import xform_name

from tests.sim.farm import operations
from tests.sim.farm.model import Refusal, mismatches

FAULTS = {
    "throttled": ("ThrottlingException", "Rate exceeded"),
    "limited": ("LimitExceededException", "Rate exceeded"),
    "broken": ("InternalFailure", "An internal error occurred.", 500),
    "refused": ("ArgumentException", "Missing or unprocessed resources."),
}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        farm, request = self.server.farm, json.loads(self._body())
        operation = self.headers["X-Amz-Target"].removeprefix("DeviceFarm_20150623.")
        fault = farm.note(operation)
        if fault == "dropped":
            return
        if isinstance(fault, dict):
            self._reply(200, json.dumps(fault).encode())
            return
        try:
            if fault in FAULTS:
                raise Refusal(*FAULTS[fault])
            self._authorize(farm, operation, request)
            self._check(farm, operation, "input", request)
            with farm.changed:
                answer = getattr(operations, xform_name(operation))(farm, request)
            self._check(farm, operation, "output", answer)
        except Refusal as refusal:
            status, answer = refusal.status, {"__type": refusal.code, "message": str(refusal)}
        else:
            status = 200
        if fault != "lost":
            self._reply(status, json.dumps(answer).encode())

    def do_PUT(self):
        farm = self.server.farm
        if "Content-Length" not in self.headers:
            return self._reply(501)
        fault, upload, body = farm.note("PUT"), farm.signed.get(("PUT", self.path)), self._body()
        if fault != "dropped" and not self._denied(fault, "PUT", upload):
            path = farm.folder / f"{upload['arn'][-36:]}-{upload['name']}"
            path.write_bytes(body)
            farm.upload_files[upload["arn"]], upload["status"] = path, "PROCESSING"
            self._reply(200)
        return None

    def do_GET(self):
        farm = self.server.farm
        fault, path = farm.note("GET"), farm.signed.get(("GET", self.path))
        if not self._denied(fault, "GET", path):
            self._reply(200, path.read_bytes(), cut=fault == "dropped")

    def _denied(self, fault, method, thing):
        if fault == "expired":
            del self.server.farm.signed[method, self.path]
        if denied := fault in ("expired", "broken") or thing is None:
            self._reply(503 if fault == "broken" else 403, b"<Error>Request has expired</Error>")
        return denied

    def _authorize(self, farm, operation, request):
        scope = re.search(
            r"Credential=([\w-]+)/\d+/([\w-]+)/devicefarm/", self.headers["Authorization"]
        )
        if scope[1] in farm.expired_keys:
            raise Refusal("ExpiredTokenException", "The security token in the request is expired")
        if not scope[1].startswith(("simulated", "dummy")) or scope[2] != "us-west-2":
            raise Refusal("UnrecognizedClientException", "The security token is invalid.")
        if not farm.permits(operation, request):
            raise Refusal("AccessDeniedException", f"Not authorized for devicefarm:{operation}")

    def _check(self, farm, operation, side, value):
        allowed = farm.beyond_the_model if side == "output" else ()
        if wrong := mismatches(operation, side, value, allowed):
            farm.mismatches += [f"{operation} {side}: {each}" for each in wrong]
            raise Refusal("ValidationException", wrong[0])

    def _body(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def _reply(self, status, body=b"", cut=False):
        self.send_response(status)
        self.send_header("Content-Type", "application/x-amz-json-1.1")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if cut else body)
