"""`lagcast.Forecaster`: a stream in memory, with the methods of the client's streams."""

import warnings
from collections.abc import Callable, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack
from urllib.parse import unquote

import pyarrow as pa

from lagcast.answers import (
    accuracy,
    crossings,
    exclusions,
    forecasts,
    history,
    insights,
    misses,
    past,
    places,
    plans,
    queries,
    series,
)
from lagcast.answers.queries import query_of
from lagcast.answers.records import Records
from lagcast.answers.view import View
from lagcast.library.arguments import AllSettings, InputOptions, spelled_out, split_options
from lagcast.library.frames import TableLike, content_of
from lagcast.plans.overrides import OverrideRequest
from lagcast.reading import ReadOptions, Schema, read_edges, read_whole
from lagcast.settings import READING_SETTINGS, checked
from lagcast.stream import MemoryStream, excluding
from lagcast.stream.model import on_grid
from lagcast.stream.planning import Planning
from lagcast.stream.settings import inferred_in, stated_in
from lagcast.stream.uploading import UploadOptions
from lagcast.tables import json_table
from lagcast.threads import one_thread
from lagcast_client import Receipt, Table
from lagcast_client.frames import Framing, Library, id_columns_of, library_of
from lagcast_client.procedures import Blocking, Procedure
from lagcast_client.routes.base import (
    Horizon,
    IdFilter,
    JsonObject,
    Time,
    Where,
    as_upload,
    between,
    chosen,
)
from lagcast_client.routes.exclusions import ExclusionRoutes
from lagcast_client.routes.forecasts import ForecastRoutes
from lagcast_client.routes.insights import InsightRoutes
from lagcast_client.routes.plans import PlanRoutes
from lagcast_client.routes.series import SeriesRoutes
from lagcast_client.uploads import Rows
from lagcast_core.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Route -> its query, its answer, and whether that takes a model.
_ANSWERS: dict[str, tuple[type[queries.Query], Callable[[View, Any], Any], bool]] = {
    "/series": (queries.SeriesQuery, series.series, False),
    "/history": (queries.HistoryQuery, history.history, False),
    "/forecast": (queries.PlanForecastQuery, forecasts.forecast, True),
    "/total": (queries.PlanTotalQuery, forecasts.total, True),
    "/crossing": (queries.CrossingQuery, crossings.crossing, True),
    "/anomalies": (queries.AnomaliesQuery, insights.anomalies, True),
    "/influences": (queries.InfluencesQuery, insights.influences, True),
    "/explain": (queries.ExplainQuery, insights.explain, True),
    "/exclusions": (queries.SeriesQuery, exclusions.exclusions, False),
    "/coefficients": (queries.SeriesQuery, insights.coefficients, True),
    "/flow": (queries.FlowQuery, insights.flow, True),
    "/model": (queries.Query, lambda view, _: insights.model_summary(view), True),
}
# The same for the routes that read past forecasts, and for those that do so if asked to.
_RECALLED: dict[str, tuple[type[queries.Query], Callable[[Records, Any], pa.Table]]] = {
    "/past": (queries.PastQuery, past.past),
    "/accuracy": (queries.AccuracyQuery, accuracy.accuracy),
    "/forecast": (queries.PlanForecastQuery, plans.forecast),
    "/total": (queries.PlanTotalQuery, plans.total),
    "/explain": (queries.ExplainQuery, misses.explain_miss),
}


class Forecaster(
    Blocking,
    SeriesRoutes[Any],
    ForecastRoutes[Any],
    InsightRoutes[Any],
    PlanRoutes[Any],
    ExclusionRoutes[Any],
):
    """A stream in memory. Give it observations, then ask for forecasts, totals and insights.

        model = lagcast.Forecaster(horizon=14, holidays="DE")
        model.observe(sales)
        model.total(group_by="shop", period="1mo")

    It fits a model at the first question, and refits it once enough is new. The keywords are the
    stream's settings. Tables come back as `frames`, "pandas", "polars" or "pyarrow": by default the
    kind that was first observed, Arrow after a file, and lists of dicts after such rows.

    `Client(url).stream(name, frames="pandas")` has the same methods and results, on a service.
    """

    @spelled_out
    def __init__(self, *, frames: Library | None = None, **settings: Unpack[AllSettings]) -> None:
        self._stream = MemoryStream()
        self._stream.configure(dict(settings))
        self._framing = Framing(frames) if frames else None

    def observe(
        self,
        rows: TableLike,
        /,
        *,
        replace: bool | Literal["all"] = False,
        start: Time = None,
        end: Time = None,
        **options: Unpack[InputOptions],
    ) -> Receipt:
        """Add a frame, a file, one row or any iterable of rows. A bad row refuses them all.

        The receipt's `notes` say what to know about how they were read, and its `upload` is what
        `undo` takes. With `replace`, they take the place of all that is stored for their locations,
        or for "all", from `start` to `end`: by default, from their first step to their last.
        """
        stream, first = self._stream, not self._stream.head().rows
        upload = query_of(UploadOptions, as_upload(rows, replace, start, end))
        receipt = stream.observe(content_of(rows), *_reading(options), upload=upload)
        if first and not self._framing:
            library = "pyarrow" if isinstance(rows, str | PathLike) else library_of(rows)
            self._framing = Framing(library) if library else None
        if self._framing:
            self._framing.note_types(rows)
        if first and (window := stream.window()).ready and (asked := window.rules.horizon):
            if asked.in_steps(window.grid.step) > window.horizon:
                cut = (
                    f"The horizon is cut to {window.horizon:,} steps; a question may ask for more."
                )
                warnings.warn(cut, stacklevel=2)
        return receipt

    def inspect(self, table: TableLike | bytes, /, **options: Unpack[InputOptions]) -> JsonObject:
        """How a table would be read, its `changes` to the stream, and any `refusal`."""
        reading, stated = _reading(options)
        return self._stream.preview(content_of(table), None, reading, stated).model_dump(
            mode="json"
        )

    def configure(self, /, *, confirm: bool = False, **settings: Unpack[AllSettings]) -> JsonObject:
        """Change the named settings; None restores a default. Returns the status.

        A change that would discard observations needs `confirm`.
        """
        self._stream.configure(dict(settings), confirm=confirm)
        return self.status()

    def status(self) -> JsonObject:
        """The settings in force, which were inferred, the size and the origin."""
        window, head = self._stream.window(), self._stream.head()
        fitted = window.ready and on_grid(head.model, window.signature)
        return series.window_status(
            window, stated_in(head.settings), inferred_in(head.settings)
        ) | {
            "state": "ready" if fitted else "simple" if window.ready else "empty",
            "observations": head.rows,
            "input_labels": {n: [*labels] for n, labels in self._stream.input_labels(head).items()},
            "model_is_current": head.is_fitted_through(head.revision),
        }

    def refit(self) -> JsonObject:
        """Refit now if anything has changed, and return the model's summary."""
        with one_thread():
            return insights.model_summary(self._stream.fitted_view(refit=True))

    def wait_for_model(self) -> JsonObject:
        """Fit a model if there is none, and return its summary."""
        return self.model()

    def retire(
        self, location: IdFilter = None, variable: IdFilter = None, *, where: Where = None
    ) -> int:
        """Take these series out of the totals until they report again, and count them."""
        return self._stream.retire(query_of(queries.SeriesQuery, chosen(location, variable, where)))

    def delete_observations(
        self,
        location: IdFilter = None,
        variable: IdFilter = None,
        *,
        where: Where = None,
        start: Time = None,
        end: Time = None,
        everything: bool = False,
    ) -> int:
        """Retract the matching rows and count them. With no filter, `everything` must be set."""
        asked = chosen(location, variable, where, all=everything) | between(start, end)
        return self._stream.retract(query_of(queries.RetractQuery, asked))

    def set_locations(self, /, rows: TableLike, **options: Unpack[InputOptions]) -> JsonObject:
        """Give locations `latitude, longitude` and any attributes, by the id columns of the table.

        It replaces an earlier table with those id columns. The answer names unmatched rows.
        """
        attached = self._stream.set_locations(content_of(rows), None, _reading(options)[0])
        return attached.model_dump(mode="json")

    def inspect_locations(self, /, rows: TableLike, **options: Unpack[InputOptions]) -> JsonObject:
        """What `set_locations` would answer, with each column's role. Stores nothing."""
        preview = self._stream.preview_locations(content_of(rows), None, _reading(options)[0])
        return preview.model_dump(mode="json")

    def set_edges(self, rows: TableLike) -> None:
        """Replace the table of `source, target, weight`."""
        self._stream.set_places(edges=read_edges(content_of(rows)))

    def layouts(self) -> list[JsonObject]:
        """How the stream remembers its tables to be read."""
        return self._stream.layouts

    def set_layouts(self, layouts: list[JsonObject]) -> None:
        """Replace them. With an empty list, the next table is read as if it were the first."""
        self._stream.set_layouts([checked(Schema, layout) for layout in layouts])

    def plot(
        self,
        location: IdFilter = None,
        variable: IdFilter = None,
        *,
        where: Where = None,
        horizon: Horizon = None,
        file: str | PathLike[str] | None = None,
    ) -> "Figure":
        """The first 12 of these series with their forecasts, as a matplotlib figure.

        A notebook shows it. `file` saves it as a .png, .svg or .pdf.
        """
        from lagcast.library.plot import plot_forecasts

        query = query_of(queries.ForecastQuery, chosen(location, variable, where, horizon=horizon))
        with one_thread():
            return plot_forecasts(
                self._stream.fitted_view(), query, None if file is None else Path(file)
            )

    def __repr__(self) -> str:
        status = self.status()
        if status["origin"] is None:
            return "<Forecaster with no observations>"
        size = "{series:,} series, {steps:,} steps of {step} to {origin}".format(**status)
        return f"<Forecaster of {size}>"

    def _table(self, path: str, query: JsonObject, body: Rows | None = None) -> Procedure[Any]:
        yield from ()
        table = self._answer(path, query, body)
        if self._framing is None:
            return Table(json_table(table))
        return self._framing.frame(table, id_columns_of(self._stream.layouts))

    def _document(self, path: str, query: JsonObject) -> Procedure[JsonObject]:
        yield from ()
        return dict(self._answer(path, query))

    def _change(
        self,
        method: str,
        path: str,
        query: JsonObject,
        *,
        rows: TableLike | None = None,
        document: JsonObject | None = None,
    ) -> Procedure[JsonObject]:
        yield from ()
        planning = Planning(self._stream, self._stream.fitted_view)
        with one_thread():
            match method, _parts(path):
                case "POST", ["plans", plan, "publish"]:
                    asked = query_of(queries.AheadQuery, query)
                    return planning.publish(plan, asked).model_dump(mode="json")
                case "PUT", ["plans", plan] if rows is not None:
                    variable, period = query.pop("variable"), query.pop("period")
                    given = (
                        content_of(rows),
                        None,
                        _reading(query)[0],
                        variable,
                        period and str(period),
                    )
                    return planning.upload(plan, *given).model_dump(mode="json")
                case "DELETE", ["plans", plan]:
                    planning.delete(plan, query_of(queries.EditionsQuery, query))
                case "POST", ["plans", plan, "overrides"]:
                    return planning.override(plan, checked(OverrideRequest, document or {}))
                case "DELETE", ["plans", plan, "overrides", *override]:
                    planning.take_back(plan, *override)
                case "PUT" | "POST", ["exclusions"] if rows is not None:
                    table = content_of(rows), None, _reading(query)[0]
                    excluding.put_exclusions(self._stream, *table, adding=method == "POST")
                case "DELETE", ["exclusions", exclusion]:
                    excluding.delete_exclusion(self._stream, exclusion)
                case "DELETE", ["uploads", upload]:
                    return vars(self._stream.undo(int(upload)))
        return {}

    def _answer(self, path: str, query: JsonObject, body: Rows | None = None) -> Any:
        stream, recall = self._stream, Planning(self._stream).recall
        with one_thread():
            match _parts(path):
                case ["locations"]:
                    return places.locations_table(stream.all_places())
                case ["edges"]:
                    return places.edges_table(stream.all_places())
                case ["observations"]:
                    tables = stream.observations(query_of(queries.RowsQuery, query))
                    return pa.concat_tables(tables).combine_chunks()
                case ["uploads"]:
                    return stream.uploads()
                case ["plans"]:
                    return recall(stream.view(), plans.plans)
                case ["plans", plan]:
                    return recall(stream.view(), partial(plans.editions, plan=plan))
                case ["plans", plan, "overrides"]:
                    editions = query_of(queries.EditionsQuery, query)
                    return recall(
                        stream.view(), partial(plans.overrides, plan=plan, query=editions)
                    )
                case ["scenario"] if body is not None:
                    read = partial(read_whole, content_of(body), None, ReadOptions())
                    asked, assumed = query_of(queries.TotalQuery, query), stream.assumed(read)
                    return forecasts.scenario(stream.fitted_view(), asked, assumed)
            question = query_of((_RECALLED.get(path) or _ANSWERS[path])[0], query)
            if path not in _ANSWERS or (
                isinstance(question, queries.PlanQuery) and question.is_of_past
            ):
                recalled = _RECALLED[path][1]
                return recall(stream.fitted_view(), lambda records: recalled(records, question))
            _, answer, fitted = _ANSWERS[path]
            return answer(stream.fitted_view() if fitted else stream.view(), question)


def _parts(path: str) -> list[str]:
    return [*map(unquote, path.split("/")[1:])]


def _reading(options: Mapping[str, Any]) -> tuple[ReadOptions, JsonObject]:
    reading, settings = split_options(options)
    for name in settings.stated().keys() - READING_SETTINGS:
        raise InputError("that is a setting, which configure() changes", field=name)
    return reading, settings.stated()
