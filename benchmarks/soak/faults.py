"""Each fault strikes, is mended as its owner would mend it, and says what it hit.

One that finds nothing to hit says None, and does not count.
"""

import time
from contextlib import suppress

import psutil

from coldlap.store import leases


def kill_runner(rig, chance):
    """The process of one lap, on a phone or on the host."""
    on_phones = [each for phone in rig.phones for each in phone.processes() if _has(each, "runner")]
    return _kill(chance, on_phones + rig.first.processes("zygote"), "a runner")


def kill_flow_run(rig, chance):
    machine = chance.choice(rig.machines)
    return _kill(chance, machine.processes("prefect.engine"), f"a flow run on {machine.name}")


def kill_worker(rig, chance):
    machine = chance.choice(rig.machines)
    return _kill(chance, machine.processes("worker_main"), f"the Prefect worker on {machine.name}")


def kill_server(rig, chance):
    return _kill(chance, rig.first.processes("server_main"), "the Prefect server")


def kill_coldlap(rig, chance):
    """`up` or `worker` itself, and so all that it started."""
    machine = chance.choice(rig.machines)
    machine.process.kill()
    return f"coldlap on {machine.name}"


def restart_adb(rig, chance):
    bench = chance.choice(rig.benches)
    bench.stop_server()
    _outage(chance)
    bench.start_server()
    return f"the adb server of {bench.phones[0].serial}"


def restart_database(rig, chance):
    mode = chance.choice(["fast", "immediate"])
    rig.postgres.stop(mode)
    _outage(chance)
    rig.postgres.start()
    return f"PostgreSQL, {mode}"


def restart_s3(rig, chance):
    rig.s3.stop()
    _outage(chance)
    rig.s3.start()
    return "MinIO"


def fill_disk(rig, chance):
    disk = chance.choice([rig.database_disk, *(machine.disk for machine in rig.machines)])
    with disk.full():
        _outage(chance, 3)
    if not rig.postgres.is_running():
        rig.postgres.start()
    return f"the disk of {disk.path.name}"


def unplug_phone(rig, chance):
    held = leases.active(rig.home.db)
    busy = [(b, phone) for b in rig.benches for phone in b.phones if phone.serial in held]
    if not busy:
        return None
    bench, phone = chance.choice(busy)
    phone.unplug()
    _outage(chance)
    bench.plug(phone)
    return phone.serial


def fail_device_farm(rig, chance):
    operation = chance.choice(["ScheduleRun", "GetRun", "StopRun", "ListArtifacts"])
    rig.farm.fail(operation, fault := chance.choice(["lost", "dropped", "throttled", "broken"]))
    return f"the next {operation}, {fault}"


WEIGHTS = {
    kill_runner: 3,
    kill_flow_run: 3,
    kill_worker: 2,
    kill_server: 1,
    kill_coldlap: 1,
    restart_adb: 2,
    restart_database: 2,
    restart_s3: 1,
    fill_disk: 2,
    unplug_phone: 2,
    fail_device_farm: 1,
}
"""How often each comes in twenty."""


def in_order(kinds, count, chance):
    """Every kind comes once before any comes again, so that a short soak has them all."""
    order = chance.sample(kinds, len(kinds))
    deck = [kind for kind in kinds for _ in range(WEIGHTS[kind])]
    while len(order) < count:
        order += chance.sample(deck, len(deck))
    return order[:count]


def _outage(chance, least_s=0.5):
    time.sleep(chance.uniform(least_s, least_s + 3))


def _has(process, word):
    with suppress(psutil.NoSuchProcess):
        return word in process.cmdline()
    return False


def _kill(chance, processes, what):
    with suppress(psutil.NoSuchProcess):
        if processes:
            chance.choice(processes).kill()
            return what
    return None
