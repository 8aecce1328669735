"""A copy of the built-in lab, with models small enough to export in tests."""

import atexit
import functools
import shutil
import tempfile
from pathlib import Path

from coldlap.core.request import Request
from coldlap.export import cache
from coldlap.export.key import Reads, key_of
from coldlap.lab.lab import Lab
from coldlap.lab.plan import exports_of
from coldlap.lab.schemas import copy_lab
from coldlap.measure.programs import export

TINY = """
from torch import nn

def build(layers):
    block = lambda: [nn.Conv2d(8, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU()]
    return nn.Sequential(*(part for _ in range(layers) for part in block()))
"""

TINY_FILE = """
source: {function: models/tiny.py:build}
weights: seeded
params: {layers: 2}
inputs: [{shape: [1, 8, 48, 48]}]
configs: [xnnpack_fp32, xnnpack_q8]
"""

QUICK_HOST = """
kind: host
warmup_s: 0.005
lap_s: 0.01
sampling: {min_laps: 6, max_laps: 8, budget_s: 1, trust_within: 1e99, max_slowdown: 1000}
"""

FEW_TOKENS = ("--set", "prompt_tokens=4", "--set", "new_tokens=2")

_SMALL_LLAMA = {
    "weights: pretrained": "weights: seeded",
    " dim: 2048": " dim: 64",
    "hidden_dim: 8192": "hidden_dim: 128",
    "n_layers: 16": "n_layers: 1",
    "n_heads: 32": "n_heads: 2",
    "n_kv_heads: 8": "n_kv_heads: 1",
    "export_memory_gb: 12": "export_memory_gb: 2",
    "memory_gb: 3, export_memory_gb: 11": "memory_gb: 1, export_memory_gb: 2",
}


@functools.cache
def _shipped_lab():
    """Made once, since its schemas take longer than most tests do."""
    folder = tempfile.TemporaryDirectory(prefix="coldlap-lab-")
    copy_lab(lab := Path(folder.name, "lab"))
    atexit.register(folder.cleanup)
    return lab


def make_lab(root):
    shutil.copytree(_shipped_lab(), root, dirs_exist_ok=True)
    (root / "models/tiny.py").write_text(TINY)
    (root / "models/tiny.yaml").write_text(TINY_FILE)
    (root / "devices/host.yaml").write_text(QUICK_HOST)
    edit(root / "models/llama3_2.yaml", _SMALL_LLAMA)
    return root


def stock(exporting_home, home, lab, model, config=None, **params):
    """Puts a program in the cache of `home`, from a home that many tests share."""
    sweep = {key: [value] for key, value in params.items()}
    request = Request(models=[model], configs=config and [config], params=sweep)
    (order,) = exports_of(Lab(lab), request)
    program = export(exporting_home, order)
    shutil.copytree(program.path.parent, cache.folder_of(home, program.key), dirs_exist_ok=True)
    return cache.find(home, program.key)


def add_stand_in(home, order, program, folder):
    """Caches the program in `folder` as if `order` had made it, and had read nothing."""
    key = key_of(home, order)
    record = Reads(key=key, folder=None, reads=(), hubs=())
    (folder / cache.READS).write_text(record.model_dump_json())
    cache.add(home, program.but(key=key), folder)


def edit(file, replacements):
    text = file.read_text()
    for old, new in replacements.items():
        assert old in text, f"{file} lacks {old!r}"
        text = text.replace(old, new)
    file.write_text(text)
