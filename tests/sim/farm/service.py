"""The simulated service: its account, its ledger, and the faults that a test can cue."""

import re
import threading
import uuid
from collections import defaultdict, deque
from fnmatch import fnmatch
from http.server import ThreadingHTTPServer

from tests.sim.farm import catalog
from tests.sim.farm.wire import Handler

_ACCOUNT_WIDE = {"ListProjects", "ListDevices", "ListDeviceInstances", "GetAccountSettings"}


class Farm:
    """`attach(phone, unit)` readies a phone and gives its test host's environment."""

    def __init__(self, folder, attach, policy=None):
        self.folder, self.attach, self.policy = folder, attach, policy
        folder.mkdir(parents=True, exist_ok=True)
        self.projects, self.device_pools = catalog.projects(), catalog.device_pools()
        self.phones, self.units = catalog.phones(), catalog.units()
        self.account_settings = {"maxJobTimeoutMinutes": 150, "trialMinutes": {"remaining": 0.0}}
        self.uploads, self.upload_files, self.signed = [], {}, {}
        self.changed = threading.Condition()
        self.in_use = defaultdict(threading.Lock)
        """A phone serves one run at a time."""

        # The ledger.
        self.calls, self.runs, self.mismatches = [], [], []

        # The cues.
        self.expired_keys, self._faults = set(), defaultdict(deque)
        self.beyond_the_model = {"RAW_FILE", "IOS_APP"}
        """Values that answers may hold though no enum lists them. These two are in real ones."""
        self.held_at = None
        self.lasts_polls = 0
        """A run goes on until it has been asked about so often, so a forgotten one never ends."""
        self.time_out_at = None
        """The next run times out at the line of its output that begins so."""
        self.edit_artifacts = lambda files: files

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.farm, self.url = self, f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    @property
    def environment(self):
        return {
            "AWS_ENDPOINT_URL_DEVICE_FARM": self.url,
            "AWS_ACCESS_KEY_ID": "simulated",
            "AWS_SECRET_ACCESS_KEY": "simulated",
            "AWS_EC2_METADATA_DISABLED": "true",
            "COLDLAP_FARM_PROJECT": "benchmarks",
        }

    def fail(self, operation, *faults):
        """Cues one fault for each of the next calls of an operation, of PUT or of GET.

        Besides `wire.FAULTS`: `lost` does the work and never answers, `dropped` hangs up, and
        `expired` ends the life of a URL. A dict is sent as the answer.
        """
        self._faults[operation].extend(faults)

    def hold(self, status):
        """Keeps runs in PENDING_DEVICE or RUNNING. None lets them go."""
        with self.changed:
            self.held_at = status
            self.changed.notify_all()

    def wait_for(self, condition, timeout_s=120):
        with self.changed:
            assert self.changed.wait_for(condition, timeout_s), f"waited in vain: {self.calls[-9:]}"

    def going(self):
        """The runs that have neither ended nor been told to."""
        return [run for run in self.runs if run.status not in ("COMPLETED", "STOPPING")]

    def note(self, operation):
        with self.changed:
            self.calls.append(operation)
            self.changed.notify_all()
            return self._faults[operation].popleft() if self._faults[operation] else None

    def presign(self, method, thing):
        path = f"/storage/{uuid.uuid4().hex}?X-Amz-Signature=secret-signature"
        self.signed[method, path] = thing
        return self.url + path

    def permits(self, operation, request):
        """Whether the IAM policy allows the operation on each of the account's ARNs in it."""
        if self.policy is None:
            return True
        patterns = [
            pattern
            for each in self.policy["Statement"]
            if f"devicefarm:{operation}" in each["Action"]
            for pattern in each["Resource"]
        ]
        # AWS's own device pools are resources too, and their ARNs have no account.
        scope = rf"(?:{catalog.ACCOUNT}:|:devicepool:)"
        owned = re.findall(rf"arn:aws:devicefarm:[\w-]+:{scope}[^']+", str(request))
        resources = ["*"] if operation in _ACCOUNT_WIDE else owned
        return all(any(fnmatch(each, pattern) for pattern in patterns) for each in resources)

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        for run in self.runs:
            run.stop()
            run.join()
