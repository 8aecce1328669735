"""A device at one moment: its conditions, and what its clusters of cores were doing."""

from collections import defaultdict
from typing import NamedTuple

from coldlap.core.lap import Conditions
from coldlap.pools.shell import dumpsys
from coldlap.pools.shell.tags import Tags, is_number
from coldlap.pools.shell.zones import read_zones


class Cluster(NamedTuple):
    cores: tuple[int, ...]
    now_khz: int | None
    min_khz: int | None
    max_khz: int | None
    ticks: dict[int, int]
    """The time spent at each frequency since the device started, in steps of 10 ms."""


class Snapshot(NamedTuple):
    conditions: Conditions
    clusters: dict[str, Cluster]
    limiters: list[str]


def read_snapshot(tags: Tags, when: str) -> Snapshot:
    dump = tags.text(f"{when}.dumpsys")
    conditions, zones = dumpsys.read_dumpsys(dump), read_zones(tags.text(f"{when}.zone"))
    clusters = _clusters(tags, when)
    load = next(iter(tags.words(f"{when}.load")), "")
    board_c = int(millis) / 1000 if is_number(millis := tags.text(f"{when}.cpu")) else 0
    board = [dumpsys.Sensor("cpu", dumpsys.CPU, board_c)]
    buses = (row for row in tags.rows(f"{when}.bus") if len(row) == 2 and is_number(row[1]))
    conditions = conditions.but(
        cpu_c=conditions.cpu_c or dumpsys.hottest(zones + board, dumpsys.CPU),
        bus_clocks={name: int(frequency) for name, frequency in buses},
        clocks_khz={name: each.now_khz for name, each in clusters.items() if each.now_khz},
        load_average=float(load) if is_number(load.replace(".", "", 1)) else None,
    )
    return Snapshot(conditions, clusters, dumpsys.cpu_limiters(dump))


def _clusters(tags: Tags, when: str) -> dict[str, Cluster]:
    files: defaultdict[str, dict[str, list[int]]] = defaultdict(dict)
    for policy, name, *words in tags.rows(f"{when}.clock"):
        files[policy][name] = [int(word) for word in words if is_number(word)]
    ticks: defaultdict[str, dict[int, int]] = defaultdict(dict)
    for policy, *words in tags.rows(f"{when}.ticks"):
        if len(words) == 2 and all(map(is_number, words)):
            ticks[policy][int(words[0])] = int(words[1])

    def khz(policy: str, which: str) -> int | None:
        return next(iter(files[policy].get(f"scaling_{which}_freq", ())), None)

    return {
        policy: Cluster(
            cores=tuple(files[policy].get("related_cpus", ())),
            now_khz=khz(policy, "cur"),
            min_khz=khz(policy, "min"),
            max_khz=khz(policy, "max"),
            ticks=ticks[policy],
        )
        for policy in files
    }
