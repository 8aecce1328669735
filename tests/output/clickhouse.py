"""Reads v3 objects as PyTorch's replicator does, with real ClickHouse."""

import json

import chdb

from tests.support.servers import KEYS

_INFO = "extra_info Map(String, String)"
_COLUMNS = f"""
    timestamp UInt64, schema_version String, name String, repo String,
    head_branch String, head_sha String, workflow_id UInt64, run_attempt UInt32, job_id UInt64,
    servicelab_experiment_id UInt64, servicelab_trial_id UInt64,
    runners Array(Tuple(
        name String, type String, cpu_info String, cpu_count UInt32, mem_info String,
        avail_mem_in_gb UInt32, gpu_info String, gpu_count UInt32, gpu_mem_info String,
        avail_gpu_mem_in_gb UInt32, {_INFO})),
    benchmark Tuple(name String, mode String, dtype String, {_INFO}),
    model Tuple(name String, type String, backend String, origins Array(String), {_INFO}),
    inputs Map(String, Tuple(dtype String, {_INFO})),
    dependencies Map(String, Tuple(
        repo String, branch String, sha String, version String, {_INFO})),
    metric Tuple(name String, benchmark_values Array(Float32), target_value Float32, {_INFO})
"""


def rows_in(s3, bucket):
    key, secret = KEYS.values()
    objects = f"{s3.endpoint}/{bucket}/**.json"
    source = f"s3('{objects}', '{key}', '{secret}', 'JSONEachRow', '{_COLUMNS}', 'gzip')"
    settings = "SETTINGS output_format_json_quote_64bit_integers = 0"
    answer = chdb.query(f"SELECT * FROM {source} {settings}", "JSONEachRow")
    return [json.loads(line) for line in str(answer).splitlines()]
