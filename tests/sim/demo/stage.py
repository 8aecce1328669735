"""The demo's lab, phones and programs."""

import json
import shutil

from coldlap.core.lease import Claim
from coldlap.core.program import Check, Program
from coldlap.core.request import Request
from coldlap.export import cache
from coldlap.lab.lab import BUILT_IN, Lab
from coldlap.lab.plan import exports_of
from coldlap.store import leases
from coldlap.system.files import sha256_of
from tests.sim.phone import make_program, make_runtime
from tests.support.labs import add_stand_in

ROOTED, UNROOTED, CLOUD = "simulated_rooted", "simulated_unrooted", "simulated_device_farm"
SCHEDULED, NIGHTLY = "every_3h", "nightly"
RUNTIME, CANDIDATE = "main", "candidate"
CANDIDATE_SLOWDOWN = 0.95

UNITS = {"SIM1": 1.0, "SIM2": 1.012, "SIM3": 0.991, "SIM4": 1.0, "SIM5": 1.008}
"""How much slower than the first each phone is."""
POOLS = {ROOTED: ["SIM1", "SIM2", "SIM3"], UNROOTED: ["SIM4", "SIM5"]}
UNPLUGGED = "SIM6"

SPINQUANT = "meta-llama/Llama-3.2-1B-Instruct-SpinQuant_INT4_EO8"
QLORA = "meta-llama/Llama-3.2-1B-Instruct-QLORA_INT4_EO8"
_STAND_IN = "all: it is a stand-in for the simulator, and its delegated share is invented"
_MEGABYTES = {
    ("mv3", "xnnpack_q8"): 2.7,
    ("mv3", "xnnpack_fp32"): 10,
    ("mv2", "xnnpack_q8"): 3.6,
    ("resnet50", "xnnpack_q8"): 26,
    (SPINQUANT, "llama3_spinquant"): 8,
    (QLORA, "llama3_qlora"): 24,
}


def make_lab(root):
    """It has no pool but the simulated ones, since its programs run nowhere else."""
    models = {}
    for model, config in _MEGABYTES:
        models.setdefault(model, []).append(config)
    built_in = Lab(BUILT_IN)
    phones = {"kind": "adb", "runtime": RUNTIME, "sampling": {"max_laps": 8}}
    phones["cooldown"] = {"poll_s": 0.5}
    wanted = {"models": ["mv3"], "pools": [ROOTED]}
    files = {
        f"devices/{ROOTED}": phones
        | {"root": True, "clocks": "locked", "select": {"serials": POOLS[ROOTED]}},
        f"devices/{UNROOTED}": phones
        | {"clocks": "fixed", "select": {"serials": [*POOLS[UNROOTED], UNPLUGGED]}},
        f"runtimes/{RUNTIME}": {"folder": f"runtimes/{RUNTIME}"},
        f"runtimes/{CANDIDATE}": {"folder": f"runtimes/{CANDIDATE}"},
        "deployments/on_demand": {"parameters": wanted},
        "deployments/compare": {
            "flow": "compare",
            "parameters": {"a": "mv3:xnnpack_fp32", "b": "mv3:xnnpack_q8", "pool": ROOTED},
        },
        f"deployments/{SCHEDULED}": {
            "schedule": {"every": "3h"},
            "parameters": {"models": ["mv3", SPINQUANT, QLORA], "pools": list(POOLS)},
        },
        f"deployments/{NIGHTLY}": {
            "schedule": {"every": "1d"},
            "parameters": wanted | {"models": ["resnet50"]},
        },
    }
    for number, (name, configs) in enumerate(models.items()):
        model = built_in.model(name).but(configs=tuple(configs), weights="seeded")
        files[f"models/{number}"] = model.model_dump(mode="json", exclude_defaults=True)
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / f"{name}.yaml").write_text(json.dumps(content, indent=2))
    shutil.copy(BUILT_IN / "devices/google_pixel_8_public.yaml", root / f"devices/{CLOUD}.yaml")
    make_runtime(root / "runtimes" / CANDIDATE, CANDIDATE_SLOWDOWN)
    return Lab(root)


def plug_in(bench):
    for serial in UNITS:
        bench.add(serial, root="aosp" if serial in POOLS[ROOTED] else None, speed=20)


def overheat(home, phone):
    """As if someone had played a game on it. It then cools in real time, for all to watch."""
    with home.db.write() as connection:
        lease = leases.grant(connection, phone.serial, Claim(holder="a game"), 60, by_hand=True)
    phone.heat(50)
    phone.hardware.speed = 1
    leases.release(home.db, lease)


def stock_programs(home, lab):
    """A simulated runner takes its time from a file's size alone, so nothing need be exported."""
    for (model, config), megabytes in _MEGABYTES.items():
        (order,) = exports_of(lab, Request(models=[model], configs=[config]))
        with cache.scratch(home) as folder:
            path = make_program(folder / cache.PTE, round(megabytes * 1e6))
            tokenizer = folder / "tokenizer.model" if order.model.is_language else None
            if tokenizer:
                tokenizer.write_text("simulated")
            program = Program(
                path=path,
                sha256=sha256_of(path),
                bytes=path.stat().st_size,
                weights=order.weights,
                model=model,
                config=config,
                tokenizer=tokenizer,
                tokenizer_sha256=tokenizer and sha256_of(tokenizer),
                check=Check(delegated_share=1, unchecked=(_STAND_IN,)),
            )
            add_stand_in(home, order, program, folder)
