"""Results as the v3 records of PyTorch's dashboard, and their delivery from the outbox."""

import json
import re
from typing import Any

from coldlap.core.base import as_identity, describe, digest
from coldlap.core.errors import DeviceError
from coldlap.core.metric import Estimate
from coldlap.core.result import Delivery, Result
from coldlap.core.runtime import EXECUTORCH, owner_and_name, ref_in
from coldlap.store import outbox
from coldlap.store.buckets import bucket_at
from coldlap.store.home import Home
from coldlap.system.clock import pause

_NAMES = {
    "latency_ms": "avg_inference_latency(ms)",
    "load_ms": "model_load_time(ms)",
    "peak_memory_mb": "peak_inference_mem_usage(mb)",
    "prefill_tokens_per_s": "prefill_token_per_sec",
    "decode_tokens_per_s": "token_per_sec",
    "tokens_per_s": "token_per_sec",
    "first_token_ms": "time_to_first_token(ms)",
    "p90_ms": "p90_inference_latency(ms)",
    "p99_ms": "p99_inference_latency(ms)",
    "first_inference_ms": "first_inference_latency(ms)",
    "size_mb": "model_size(mb)",
}
_UNNAMED_REPO = "local/unnamed"
_PLATFORMS = {"android": "Android", "ios": "iOS"}
_PATIENCE_S = 10


def files_for(result: Result) -> dict[str, bytes]:
    """A result's files by key. An untrusted one has none, since it would look like any other."""
    if result.status == "failed":
        # A resumed job may fail again, and no key is ever written twice.
        name, records = f"failure-{result.ended_at:%Y%m%dT%H%M%S}", [_failure(result)]
    elif result.trusted:
        name, records = "result", [_measure(result, *each) for each in result.metrics.items()]
    else:
        return {}
    parts = _repo(result).split("/")
    repo = "/".join(re.sub(r"[^\w.-]|^\.|^$", "_", part, flags=re.ASCII) for part in parts)
    key = f"v3/{repo}/{number_of(result.run)}/{number_of(result.id)}/{name}.json"
    return {key: "".join(json.dumps(record) + "\n" for record in records).encode()}


def number_of(name: str) -> int:
    """An id that is never 0, and that JavaScript holds exactly."""
    return 1 + int(digest(name)[:13], 16)


def deliver(home: Home) -> str | None:
    """Sends each waiting file once. Stops at the first failure, and says what it was."""
    bucket = None
    while claimed := outbox.claim_next(home.db):
        key, body = claimed
        try:
            bucket = bucket or bucket_at(home.publish_url)
            bucket.put_once(key, body)
        except BaseException as error:
            outbox.mark_failed(home.db, key, str(error))
            if isinstance(error, DeviceError):
                return str(error)
            raise
        outbox.mark_delivered(home.db, key, bucket.location(key))
    return None


def publish(home: Home, run: str) -> tuple[Delivery, ...]:
    """Delivers all that waits, and says where this run's files are."""
    # `coldlap up` empties the outbox too, and may have one of them in hand.
    for _ in range(_PATIENCE_S):
        if (error := deliver(home)) or all(where for _, where in outbox.files_of(home.db, run)):
            break
        pause(1)
    error = error or "Another process is sending it."
    return tuple(
        Delivery(location=location) if location else Delivery(location=key, error=error)
        for key, location in outbox.files_of(home.db, run)
    )


def _measure(result: Result, name: str, estimate: Estimate) -> dict[str, Any]:
    is_language = bool(result.program and result.program.tokenizer)
    theirs = "generate_time(ms)" if is_language and name == "latency_ms" else _NAMES.get(name, name)
    laps = sum(not lap.marks for lap in result.laps)
    # The dashboard shows the mean of the values, so the median travels alone.
    extra = _texts(statistic="median", low=estimate.low, high=estimate.high, laps=laps)
    return _record(result, theirs, estimate.median, extra, job_conclusion="SUCCESS")


def _failure(result: Result) -> dict[str, Any]:
    return _record(
        result,
        "FAILURE_REPORT",
        0,
        {},
        job_conclusion="FAILURE",
        failure_type="DEVICE_JOB" if result.unit else "GIT_JOB",
        job_report=json.dumps({"fault": result.fault, "reasons": result.reasons}),
    )


def _record(
    result: Result, metric: str, value: float, extra: dict[str, str], **outcome: str
) -> dict[str, Any]:
    build, program = result.build, result.program
    about = _texts(
        result=result.id,
        pool=result.pool,
        device=result.device,
        instance_arn=_instance(result),
        clocks=result.clocks,
        runner=result.runner,
        load_mode=result.load_mode,
        method=result.method,
        weights=result.weights,
        params=json.dumps(result.params),
        program_sha256=program and program.sha256,
        quality=(program and program.describe_quality()) or None,
        app_type=f"{result.platform}_app".upper() if result.platform in _PLATFORMS else None,
    )
    runtime = _texts(sha=build and build.commit, version=build and build.version)
    # The dashboard keeps one value for each model, backend, mode, dtype and device. So dtype,
    # which ExecuTorch left empty, carries what else tells our series apart.
    variant = f"{result.weights} {describe(as_identity(result.params))} {result.clocks} "
    variant += " ".join(_told_apart_by(result))
    return {
        "timestamp": int(result.ended_at.timestamp()),
        "schema_version": "v3",
        "name": "coldlap",
        "repo": _repo(result),
        **_head(result),
        "workflow_id": number_of(result.run),
        "job_id": number_of(result.id),
        "run_attempt": 1,
        "benchmark": {
            "name": "ExecuTorch",
            "mode": "inference",
            "dtype": variant.replace(";", ","),
            "extra_info": about | outcome,
        },
        "model": {"name": result.model, "type": "OSS model", "backend": result.config},
        "metric": {
            "name": metric,
            "benchmark_values": [value],
            "target_value": 0,
            "extra_info": extra,
        },
        "runners": [_runner(result)],
        "dependencies": {"executorch": runtime},
    }


def _told_apart_by(result: Result) -> list[str]:
    """The runtime and any unusual runner. With no ref, a branch and main share a row."""
    runtime = result.runtime.partition("#")[0]
    if result.series == result.model_copy(update={"runner": None}).series:
        return [runtime]
    return [runtime, result.runner or ""]


def _repo(result: Result) -> str:
    """The repository to file it under. ExecuTorch's gets only a commit that was measured."""
    labels, build = result.labels, result.build
    repo = labels.repo or EXECUTORCH
    if owner_and_name(repo) != EXECUTORCH or not labels.commit:
        return repo
    agrees = build and (not build.commit or build.commit.startswith(labels.commit.lower()))
    return repo if agrees else _UNNAMED_REPO


def _head(result: Result) -> dict[str, str]:
    build = result.build
    measured = build and owner_and_name(_repo(result)) == EXECUTORCH and build.commit
    return {
        "head_branch": result.labels.branch or ref_in(result.runtime) or result.runtime,
        "head_sha": measured or result.commit or (build.sha256[:40] if build else "unknown"),
    }


def _instance(result: Result) -> str | None:
    """What the dashboard tells private units apart by. A unit on a desk has only its serial."""
    if not (unit := result.unit) or not unit.private:
        return None
    return unit.arn or unit.id


def _runner(result: Result) -> dict[str, Any]:
    if not (unit := result.unit):
        return {"name": result.pool, "type": _PLATFORMS.get(result.platform or "", "host")}
    name = unit.product + " (simulated)" * unit.simulated + " (private)" * unit.private
    return {"name": name.replace(";", ","), "type": unit.os, "extra_info": unit.fingerprint}


def _texts(**values: object) -> dict[str, str]:
    return {key: str(value) for key, value in values.items() if value is not None}
