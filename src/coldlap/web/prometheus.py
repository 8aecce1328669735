"""Gauges for Prometheus. What is not known has no sample, and is never 0."""

from collections.abc import Iterable, Iterator, Sequence
from types import SimpleNamespace
from typing import cast

from fastapi import APIRouter, Response
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from coldlap.core.base import describe
from coldlap.store.changes import list_changes
from coldlap.store.series import last_trusted_points, list_series
from coldlap.web.attention import attention, scheduled_in
from coldlap.web.farm import farm_now
from coldlap.web.site import Here, Listed, Site

router = APIRouter()

_SERIES = ("series", "model", "config", "pool", "runtime", "params", "simulated")

Samples = Iterable[tuple[Sequence[str], float | None]]


@router.get("/metrics")
def metrics(site: Here) -> Response:
    gauges = [*_of_series(site), *_of_attention(site), *_of_farm(site)]
    text = generate_latest(cast(Collector, SimpleNamespace(collect=lambda: gauges)))
    return Response(text, media_type="text/plain; version=0.0.4")


def _of_series(site: Site) -> Iterator[GaugeMetricFamily]:
    points, last = last_trusted_points(site.db), []
    for each in list_series(site.db):
        if point := points.get(each.last_trusted_result or ""):
            names = each.id, each.model, each.config, each.pool, each.runtime
            last.append(((*names, describe(each.params), str(each.simulated).lower()), point))
    values = (((*key, name), e.median) for key, point in last for name, e in point.metrics.items())
    yield _gauge("value", "A series' last trusted median.", (*_SERIES, "metric"), values)
    times = ((key, point.ended_at) for key, point in last)
    yield _gauge("trusted_timestamp_seconds", "When that was measured.", _SERIES, times)


def _of_attention(site: Site) -> Iterator[GaugeMetricFamily]:
    needs = attention(site.db, Listed(list_changes(site.db), complete=True), scheduled_in(site.db))
    counts = {
        "regression": sum(change.worse for change in needs.changes),
        "failing": sum(not failure.has_run_since for failure in needs.failures),
        "silent": len(needs.silent),
        "sick_unit": len({unit.id for unit in needs.sick} | {c.device for c in needs.drifted}),
    }
    yield _gauge("attention", "What needs it.", ["kind"], (([k], n) for k, n in counts.items()))


def _of_farm(site: Site) -> Iterator[GaugeMetricFamily]:
    farm = farm_now(site)
    states = (((unit.id, unit.pool, unit.state), 1) for unit in farm.units)
    yield _gauge("unit_state", "1 for the state it is in.", ["unit", "pool", "state"], states)
    heat = (((unit.id, unit.pool), unit.celsius) for unit in farm.units)
    yield _gauge("unit_celsius", "As last seen.", ["unit", "pool"], heat)
    yield _gauge("waiting", "Claims in the queue.", [], [((), len(farm.waiting))])
    used = (([each.pool], each.today) for each in farm.minutes)
    yield _gauge("device_farm_minutes", "Used or booked since midnight UTC.", ["pool"], used)
    caps = (([each.pool], each.cap) for each in farm.minutes)
    yield _gauge("device_farm_cap_minutes", "The cap for a day.", ["pool"], caps)


def _gauge(name: str, about: str, labels: Sequence[str], samples: Samples) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"coldlap_{name}", about, labels=labels)
    for values, sample in samples:
        if sample is not None:
            gauge.add_metric(values, sample)
    return gauge
