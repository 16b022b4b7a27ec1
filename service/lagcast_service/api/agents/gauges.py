"""Forecasts, crossings and anomaly scores as Prometheus gauges, to graph and to alert on."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal, get_args

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from prometheus_client.registry import Collector
from pydantic import Field, FiniteFloat

from lagcast import limits
from lagcast.answers.crossings import first_crossings
from lagcast.answers.queries import AheadQuery, HorizonQuery, Lasting, QuantileLevel
from lagcast.answers.reach import Reach
from lagcast_core.arrays import Floats
from lagcast_core.cancellation import checkpoint
from lagcast_core.errors import LimitError
from lagcast_core.insights.anomalies import find_anomalies
from lagcast_core.window.steps import SECOND
from lagcast_service.api.caching import CachedRoute
from lagcast_service.api.context import PREFIX, StreamName, streams_of
from lagcast_service.streams.view import ServedView

router = APIRouter(prefix=PREFIX, tags=["integrations"], route_class=CachedRoute)

Family = Literal["steps", "crossing", "anomaly"]
Thresholds = Annotated[list[FiniteFloat], Field(max_length=limits.MAX_QUANTILES)]

# `le` is Prometheus's own, for the buckets of a histogram.
_OWN_LABELS = re.compile(
    r"stream|location|variable|horizon|quantile|threshold|side|lasting|step|le|(__|\d).*"
)
_COORDINATES = ("latitude", "longitude")
_SCORED_STEPS = 4  # so that a scrape that comes a little late still sees a spike
_LEAST_SCORE = 3.0
_SCAN_COST = 100  # of a series, in forecast cells


class GaugeQuery(HorizonQuery):
    quantile: list[QuantileLevel] = Field([0.1, 0.5, 0.9], max_length=limits.MAX_QUANTILES)
    above: Thresholds = Field([], description="Repeatable: thresholds for chances and crossings.")
    below: Thresholds = Field([], description="Likewise.")
    lasting: Lasting = None
    only: list[Family] = Field([*get_args(Family)], description="Repeatable: the gauges to give.")


@router.get(
    "/{stream}/gauges",
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}},
)
async def gauges(
    request: Request, stream: StreamName, query: Annotated[GaugeQuery, Query()]
) -> Response:
    """In Prometheus's text format, with each location's attributes as labels."""
    text = await streams_of(request).read(stream, lambda v: generate_latest(_Gauges(v, query)))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


class _Gauges(Collector):
    def __init__(self, view: ServedView, query: GaugeQuery) -> None:
        self._view, self._only, self._lasting = view, query.only, query.lasting
        self._reach = Reach.of(view, AheadQuery(horizon=query.horizon))
        # A series that is absent or silent disappears, as in Prometheus, and stops alerting.
        series = view.select_present(query)
        self._series = series[view.live[series]]
        self._levels = sorted(set(query.quantile))
        self._thresholds = {"above": sorted(set(query.above)), "below": sorted(set(query.below))}
        self._check_size()
        self._labels = [self._labels_of(one) for one in self._series.tolist()]

    def collect(self) -> Iterator[Metric]:
        view = self._view
        if view.grid.clock == "utc":
            origin = _gauge("origin_timestamp_seconds", "The time of the last step observed.")
            seconds = view.grid.time_of(view.origin) / SECOND
            origin.add_sample(origin.name, {"stream": view.name}, seconds)
            yield origin
        if not len(self._series):
            return
        if "steps" in self._only:
            yield from self._by_step()
        if "crossing" in self._only:
            yield from self._crossings()
        if "anomaly" in self._only and view.model:
            yield self._anomaly_scores()
        simple = _gauge("simple", "1 while no fitted model covers the series.")
        self._add(simple, view.outlook.simple[self._series].astype(float))
        yield simple

    def _by_step(self) -> Iterator[Metric]:
        mean = _gauge("mean", "The expected value, `horizon` steps after the origin.")
        quantile = _gauge("quantile", "A quantile of the forecast.")
        chances = {
            side: _gauge(f"p_{side}", f"The chance of a value {side} `threshold`.")
            for side in self._thresholds
        }
        for leg in self._reach.legs:
            view, start, horizon = leg.ahead(self._view)
            found = view.outlook.distribution(horizon, self._series)
            step = {} if view is self._view else {"step": str(leg.grid.step)}
            samples: list[tuple[Metric, Floats, dict[str, str]]] = [(mean, found.mean, {})]
            values = found.quantiles(self._levels)
            for at, level in enumerate(self._levels):
                samples.append((quantile, values[..., at], {"quantile": _label(level)}))
            for side, chance in ("above", found.p_above), ("below", found.p_below):
                for threshold in self._thresholds[side]:
                    about = {"threshold": _label(threshold)}
                    samples.append((chances[side], chance(threshold), about))
            for gauge, values, about in samples:
                for ahead in range(start, horizon + 1):
                    self._add(gauge, values[ahead - 1], horizon=str(ahead), **step, **about)
        yield from (mean, quantile, *chances.values())

    def _crossings(self) -> Iterator[Metric]:
        reach, grid, count = self._reach, self._view.grid, len(self._series)
        unit, size = ("seconds", SECOND) if grid.clock == "utc" else ("steps", 1)
        waits = np.append((reach.times - grid.time_of(self._view.origin)) / size, np.inf)
        chance = _gauge("p_crossing", "The chance of passing `threshold` within the horizon.")
        wait = _gauge(f"crossing_{unit}", "From the origin to the first crossing; +Inf if later.")
        for side, thresholds in self._thresholds.items():
            for threshold in thresholds:
                band = (-np.inf, threshold) if side == "above" else (threshold, np.inf)
                low, high = (np.full(count, edge) for edge in band)
                chances, rows = first_crossings(
                    reach, self._series, low, high, self._levels, lasting=self._lasting
                )
                about = {"side": side, "threshold": _label(threshold)}
                about |= {"lasting": self._lasting} if self._lasting else {}
                self._add(chance, chances, **about)
                for level, row in zip(self._levels, rows, strict=True):
                    self._add(wait, waits[row], **about, quantile=_label(level))
        yield from (chance, wait)

    def _anomaly_scores(self) -> Metric:
        history, model = self._view.history, self._view.fitted_model
        last, scores = len(history.steps) - 1, np.zeros(len(self._view.live))
        first = max(last + 1 - _SCORED_STEPS, 0)
        found = find_anomalies(model, history, self._series, first, last, _LEAST_SCORE)
        np.maximum.at(scores, found.series, found.score)
        gauge = _gauge("anomaly_score", "Of an incident that reaches the newest steps, or else 0.")
        self._add(gauge, scores[self._series])
        return gauge

    def _check_size(self) -> None:
        series, horizon, only = len(self._series), len(self._reach.times), self._only
        levels, thresholds = len(self._levels), sum(map(len, self._thresholds.values()))
        crossings = thresholds * ("crossing" in only)
        each = horizon * (1 + levels + thresholds) * ("steps" in only) + crossings * (1 + levels)
        if (count := series * max(each, 1)) > limits.MAX_GAUGES:
            raise LimitError(
                f"{count:,} gauges are past the limit of {limits.MAX_GAUGES:,}; "
                "narrow them with only, location, variable, horizon or quantile"
            )
        self._view.expect(count + len(self._view.live) * _SCAN_COST * ("anomaly" in only))
        self._view.expect_paths(series * crossings, horizon)

    def _labels_of(self, series: int) -> dict[str, str]:
        view, ids = self._view, self._view.ids
        location, variable = (
            ids.locations[ids.location[series]],
            ids.variables[ids.variable[series]],
        )
        labels = {"stream": view.name, "location": location, "variable": variable}
        for attribute, value in view.places.locations.get(location, {}).items():
            name = re.sub(r"\W", "_", attribute, flags=re.ASCII)
            if name and value is not None and name not in _COORDINATES:
                labels.setdefault(
                    f"exported_{name}" if _OWN_LABELS.fullmatch(name) else name, str(value)
                )
        return labels

    def _add(self, gauge: Metric, values: Floats, **more: str) -> None:
        checkpoint()
        for labels, value in zip(self._labels, values.tolist(), strict=True):
            gauge.add_sample(gauge.name, labels | more, value)


def _gauge(name: str, description: str) -> Metric:
    return Metric(f"lagcast_forecast_{name}", description, "gauge")


def _label(number: float) -> str:
    return repr(number).removesuffix(".0")
