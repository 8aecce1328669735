"""Gauges for Prometheus. What is not known has no sample, and is never 0."""

from collections.abc import Iterable, Iterator, Sequence

from fastapi import APIRouter, Response
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from coldlap.core.base import describe
from coldlap.store.changes import list_changes
from coldlap.store.series import last_trusted_points, list_series
from coldlap.web.farm import farm_now
from coldlap.web.overview import attention
from coldlap.web.site import Here, Site

router = APIRouter()

_SERIES = ("series", "model", "config", "pool", "runtime", "params", "simulated")

Samples = Iterable[tuple[Sequence[str], float | None]]


@router.get("/metrics")
def metrics(site: Here) -> Response:
    registry = CollectorRegistry()
    registry.register(_Gauges(site))
    return Response(generate_latest(registry), media_type="text/plain; version=0.0.4")


class _Gauges(Collector):
    def __init__(self, site: Site) -> None:
        self._site = site

    def collect(self) -> Iterator[GaugeMetricFamily]:
        for part in (_of_series, _of_attention, _of_farm):
            yield from part(self._site)


def _of_series(site: Site) -> Iterator[GaugeMetricFamily]:
    points = last_trusted_points(site.db)
    last = [
        (
            (
                s.id,
                s.model,
                s.config,
                s.pool,
                s.runtime,
                describe(s.params),
                str(s.simulated).lower(),
            ),
            point,
        )
        for s in list_series(site.db)
        if (point := points.get(s.last_trusted_result or ""))
    ]
    values = (((*key, name), e.median) for key, point in last for name, e in point.metrics.items())
    yield _gauge("value", "A series' last trusted median.", (*_SERIES, "metric"), values)
    times = ((key, point.ended_at) for key, point in last)
    yield _gauge("trusted_timestamp_seconds", "When that was measured.", _SERIES, times)


def _of_attention(site: Site) -> Iterator[GaugeMetricFamily]:
    needs = attention(site.db, list_changes(site.db))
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
