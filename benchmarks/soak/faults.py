"""Each fault strikes, is mended as its owner would mend it, and says what it hit.

One that finds nothing to hit says None, and does not count.
"""

import time
from contextlib import suppress

import psutil

from coldlap.store import leases


def kill_runner(lab, chance):
    """The process of one lap, on a phone or on the host."""
    on_phones = [each for phone in lab.phones for each in phone.processes() if _has(each, "runner")]
    on_host = [lap for zygote in lab.first.processes("zygote") for lap in _children(zygote)]
    return _kill(chance, on_phones + on_host, "a runner")


def kill_own_runner(lab, chance):
    """coldlap's C++ runner, on the board. Its own C library's loader starts it."""
    laps = [each for each in lab.board.processes() if _has(each, "--library-path", at=slice(1, 2))]
    return _kill(chance, laps, "coldlap's runner")


def drop_ssh(lab, chance):
    connections = lab.sshd.connections() if lab.board.name in leases.active(lab.home.db) else []
    return _kill(chance, connections, "a connection to the board")


def kill_flow_run(lab, chance):
    machine = chance.choice(lab.machines)
    return _kill(chance, machine.processes("flow_main"), f"a flow run on {machine.name}")


def kill_worker(lab, chance):
    machine = chance.choice(lab.machines)
    return _kill(
        chance, machine.processes("orchestrate.worker"), f"the Prefect worker on {machine.name}"
    )


def kill_server(lab, chance):
    return _kill(chance, lab.first.processes("orchestrate.server"), "the Prefect server")


def kill_coldlap(lab, chance):
    """`up` or `worker` itself, and so all that it started."""
    machine = chance.choice(lab.machines)
    machine.process.kill()
    return f"coldlap on {machine.name}"


def restart_adb(lab, chance):
    bench = chance.choice(lab.benches)
    bench.stop_server()
    _outage(chance)
    bench.start_server()
    return f"the adb server of {bench.phones[0].serial}"


def restart_database(lab, chance):
    mode = chance.choice(["fast", "immediate"])
    lab.postgres.stop(mode)
    _outage(chance)
    lab.postgres.start()
    return f"PostgreSQL, {mode}"


def restart_s3(lab, chance):
    lab.s3.stop()
    _outage(chance)
    lab.s3.start()
    return "MinIO"


def fill_disk(lab, chance):
    disk = chance.choice([lab.database_disk, *(machine.disk for machine in lab.machines)])
    with disk.full():
        _outage(chance, 3)
    if not lab.postgres.is_running():
        lab.postgres.start()
    return f"the disk of {disk.path.name}"


def unplug_phone(lab, chance):
    held = leases.active(lab.home.db)
    busy = [(b, phone) for b in lab.benches for phone in b.phones if phone.serial in held]
    if not busy:
        return None
    bench, phone = chance.choice(busy)
    phone.unplug()
    _outage(chance)
    bench.plug(phone)
    return phone.serial


def fail_device_farm(lab, chance):
    operation = chance.choice(["ScheduleRun", "GetRun", "StopRun", "ListArtifacts"])
    lab.farm.fail(operation, fault := chance.choice(["lost", "dropped", "throttled", "broken"]))
    return f"the next {operation}, {fault}"


WEIGHTS = {
    kill_runner: 3,
    kill_own_runner: 2,
    drop_ssh: 2,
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
"""How often each comes in twenty-four."""


def in_order(kinds, count, chance):
    """Every kind comes once before any comes again, so that a short soak has them all."""
    order = chance.sample(kinds, len(kinds))
    deck = [kind for kind in kinds for _ in range(WEIGHTS[kind])]
    while len(order) < count:
        order += chance.sample(deck, len(deck))
    return order[:count]


def _outage(chance, least_s=0.5):
    time.sleep(chance.uniform(least_s, least_s + 3))


def _children(process):
    with suppress(psutil.NoSuchProcess):
        return process.children()
    return []


def _has(process, word, at=slice(None)):
    with suppress(psutil.NoSuchProcess):
        return word in process.cmdline()[at]
    return False


def _kill(chance, processes, what):
    with suppress(psutil.NoSuchProcess):
        if processes:
            chance.choice(processes).kill()
            return what
    return None
