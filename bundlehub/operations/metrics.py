"""What `status` knows, as Prometheus gauges."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from ..clock import now
from ..errors import SettingsError
from ..settings import get_settings
from .health import report

try:
    from prometheus_client import generate_latest
    from prometheus_client.core import GaugeMetricFamily
    from prometheus_client.registry import Collector
except ModuleNotFoundError:
    raise SettingsError("gauges need the extra: install bundlehub[web]") from None


def exposition() -> bytes:
    """In Prometheus's text format."""
    return generate_latest(_Status())


class _Status(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        """A gauge whose server is down has no sample, since a 0 would look healthy."""
        found = report()
        yield from _shared_gauges(found)
        for half in get_settings().halves:
            yield from _GAUGES[half](found)


def _shared_gauges(found: dict[str, Any]) -> Iterator[GaugeMetricFamily]:
    queues = found["queues"]
    yield _single("healthy", "1, or 0 if something needs a person", found["healthy"])
    yield _gauge("queue_depth", "Messages that wait", "queue", _by(queues, "queue", "depth"))
    yield _gauge("queue_consumers", "Consumers", "queue", _by(queues, "queue", "consumers"))
    yield _single("failures", "Work that was set aside", found["failures"])
    waiting = _by(found["subscribers"], "subscriber", "waiting")
    yield _gauge("events_waiting", "Events that are not yet delivered", "subscriber", waiting)


def _stock_gauges(found: dict[str, Any]) -> Iterator[GaugeMetricFamily]:
    ages = {row["queue"]: _age(row["last_update"]) for row in found["locations"]}
    yield _gauge("location_age_seconds", "Since a location queue's last applied update", "queue", ages)
    kept = _by(found["unrouted"], "routing_key", "messages")
    yield _gauge("kept_messages", "Messages whose routing key has no queue", "routing_key", kept)


def _bundle_gauges(found: dict[str, Any]) -> Iterator[GaugeMetricFamily]:
    for key in ("remaining", "limit"):
        quota = _by(found["quota"], "resource", key)
        yield _gauge(f"github_quota_{key}", f"GitHub's rate limit: {key}", "resource", quota)
    stalest = max((_age(row["last_success"]) for row in found["stalest"]), default=None)
    yield _single("stalest_bundle_age_seconds", "Since the stalest bundle's last refresh", stalest)
    yield _gauge("bundles", "Bundles in the index", "status", found["bundles"])


_GAUGES = {"bundles": _bundle_gauges, "stock": _stock_gauges}


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float | None]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"bundlehub_{name}", f"{meaning}.", labels=[label])
    for key, value in values.items():
        if value is not None:
            gauge.add_metric([key], value)
    return gauge


def _single(name: str, meaning: str, value: float | None) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"bundlehub_{name}", f"{meaning}.", value)


def _by(rows: list[dict[str, Any]], label: str, value: str) -> dict[str, Any]:
    return {row[label]: row[value] for row in rows}


def _age(moment: str | None) -> float:
    """Infinite for what has never happened, so that an alert on the age fires."""
    return float("inf") if moment is None else (now() - datetime.fromisoformat(moment)).total_seconds()
