"""A scheduled run: one job for each phone, each billed."""

import threading
import time
import uuid

from tests.sim.farm.catalog import arn
from tests.sim.farm.host import Host, read_spec, suits

SETUP_MINUTES = 2.5


class Run:
    def __init__(self, farm, request, targets):
        self.farm, self.request, self.id = farm, request, str(uuid.uuid4())
        self.arn, self.created = arn("run", self.id), time.time()
        self.status, self.result, self.minutes = "SCHEDULING", "PENDING", 0.0
        self.jobs, self.files, self.host, self.stopped = [], {}, None, False
        self.polls = 0
        self._thread = threading.Thread(target=self._go, args=(targets,), daemon=True)
        self._thread.start()

    def answer(self):
        answer = {
            "arn": self.arn,
            "name": self.request.get("name", "app"),
            "platform": "IOS_APP",
            "created": self.created,
            "status": self.status,
            "result": self.result,
        }
        if answer["status"] == "COMPLETED":
            metered = self.minutes if self._is_metered() else 0.0
            answer["deviceMinutes"] = {"total": self.minutes, "metered": metered}
        return answer

    def stop(self):
        with self.farm.changed:
            if self.status != "COMPLETED":
                self.stopped, self.status = True, "STOPPING"
                if self.host:
                    self.host.stop()
            self.farm.changed.notify_all()

    def join(self):
        self._thread.join(60)

    def _is_metered(self):
        billing = self.request.get("configuration", {}).get("billingMethod", "METERED")
        return billing == "METERED" and not any("instanceArn" in job for job in self.jobs)

    def _go(self, targets):
        result = "ERRORED"
        try:
            results = [self._job(*target) for target in targets]
            result = next((each for each in results if each != "PASSED"), "PASSED")
        finally:
            with self.farm.changed:
                self.result, self.status = result, "COMPLETED"
                self.farm.changed.notify_all()

    def _enter(self, status):
        """False once the run has been stopped."""
        with self.farm.changed:
            self.status = self.status if self.stopped else status
            self.farm.changed.notify_all()
            self.farm.changed.wait_for(lambda: self.stopped or not self._is_held_at(status))
            return not self.stopped

    def _is_held_at(self, status):
        unwatched = status == "RUNNING" and self.polls < self.farm.lasts_polls
        return unwatched or self.farm.held_at == status

    def _job(self, phone, unit):
        job = {"arn": arn("job", self.id, f"{len(self.jobs):05}"), "device": phone}
        self.jobs.append(job | ({"instanceArn": unit["arn"]} if unit else {}))
        result = "STOPPED"
        if self._enter("PENDING_DEVICE"):
            self.minutes += SETUP_MINUTES
            if unit:
                unit["status"] = "IN_USE"
            if self._enter("RUNNING"):
                with self.farm.in_use[phone["platform"], unit.get("udid")]:
                    result = self._execute(job["arn"], phone, unit)
            if unit:
                unit["status"] = "AVAILABLE"
        self.jobs[-1] |= {"status": "COMPLETED", "result": result}
        return result

    def _execute(self, job, phone, unit):
        request, files = self.request, self.farm.upload_files
        spec = read_spec(files[request["test"]["testSpecArn"]])
        if not suits(spec, phone):
            return "ERRORED"
        environment = self.farm.attach(phone, unit)
        if "appArn" in request:
            environment["DEVICEFARM_APP_PATH"] = str(files[request["appArn"]])
        package, began = files[request["test"]["testPackageArn"]], time.monotonic()
        with self.farm.changed:
            if self.stopped:
                return "STOPPED"
            folder = self.farm.folder / f"{self.id}-{len(self.jobs)}"
            self.host = Host(folder, spec, package, environment)
        status = self.host.finish(self.farm.time_out_at)
        self.minutes += (time.monotonic() - began) / 60
        self.files[job] = self.farm.edit_artifacts(self.host.write_artifacts())
        if status is None:
            self.farm.time_out_at = None
            self.minutes = request["executionConfiguration"]["jobTimeoutMinutes"] + 1.5
        return "STOPPED" if self.stopped or status is None else "FAILED" if status else "PASSED"
