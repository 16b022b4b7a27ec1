"""The dashboard's forecast fan, for a file or a notebook."""

import io
import math
from datetime import datetime
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lagcast.answers.forecasts import series_table
from lagcast.answers.history import history
from lagcast.answers.queries import ForecastQuery, HistoryQuery
from lagcast.answers.reach import Reach
from lagcast.answers.sites import SitesView, with_sites
from lagcast.answers.view import View
from lagcast.tables import history_table
from lagcast_core.errors import InputError

MAX_PANELS = 12
LEVELS = (0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975)

_FORMATS = (".png", ".svg", ".pdf")
_BANDS = {"95% range": ("q02.5", "q97.5"), "80% range": ("q10", "q90"), "50% range": ("q25", "q75")}
_INK, _MUTED, _LINE, _ACCENT = "#161b26", "#626b7d", "#e4e7ec", "#4f46e5"
_BAND_OPACITY = 0.13
_STYLE: Any = {
    "font.size": 9,
    "text.color": _INK,
    "text.parse_math": False,  # An id may hold dollar signs.
    "svg.fonttype": "none",
    "figure.constrained_layout.h_pad": 0.1,
    "figure.constrained_layout.w_pad": 0.15,
    "date.converter": "concise",
    "axes.edgecolor": _LINE,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.xmargin": 0,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    **{f"axes.spines.{side}": False for side in ("left", "top", "right")},
    "grid.color": _LINE,
    "xtick.color": _MUTED,
    "ytick.color": _MUTED,
    "ytick.left": False,
}


class Fans(Figure):
    def _repr_png_(self) -> bytes:
        """How a notebook shows it, whether or not pyplot is in use."""
        with mpl.rc_context(_STYLE):
            self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def check_format(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"cannot draw {path.name!r}: the name must end in {', '.join(_FORMATS)}")


def plot_forecasts(view: View, query: ForecastQuery, path: Path | None) -> Figure:
    """The first series that the query selects, step by step to the end of what it asks about."""
    asked = Reach.of(view, query)  # which has no newcomers, as they have no history to draw
    steps = ForecastQuery(horizon=str(asked.horizon or view.usual_horizon), quantile=list(LEVELS))

    def past(view: View, query: ForecastQuery) -> pa.Table:
        reach = Reach.of(view, steps)
        if isinstance(view, SitesView):
            estimates = history(view, HistoryQuery(steps=max(36, 3 * reach.horizon), fill=True))
            return estimates.select(["time", "location", "variable", "value"])
        longest, _, horizon = reach.legs[-1].ahead(view)
        series = view.select(query)[:MAX_PANELS]
        return history_table(longest.grid, longest.history, series, max(36, 3 * horizon))

    def future(view: View, query: ForecastQuery) -> pa.Table:
        return series_table(Reach.of(view, steps), view.select(query)[:MAX_PANELS], steps)

    return draw_fans(with_sites(view, query, past), with_sites(view, query, future), path)


def draw_fans(past: pa.Table, forecast: pa.Table, path: Path | None) -> Figure:
    """Draw a panel for each of the first `MAX_PANELS` series in the forecast table.

    `past` has the columns time, location, variable and value. The forecast table needs the
    quantiles in `LEVELS`.
    """
    if path:
        check_format(path)
    ids = (forecast[column].to_pylist() for column in ("location", "variable"))
    shown = list(dict.fromkeys(zip(*ids, strict=True)))[:MAX_PANELS]
    columns = 1 if len(shown) <= 3 else 2 if len(shown) <= 8 else 3
    rows = math.ceil(len(shown) / columns)
    with mpl.rc_context(_STYLE):
        size = (6 + 3.5 * columns, 1.6 + 2.2 * rows)
        figure = Fans(figsize=size, dpi=140, layout="constrained")
        for panel, (location, variable) in enumerate(shown, start=1):
            axes = figure.add_subplot(rows, columns, panel)
            here = (pc.field("location") == location) & (pc.field("variable") == variable)
            future = forecast.filter(here).to_pydict()
            _draw_fan(axes, past.filter(here).to_pydict(), future)
            guesses = ", ".join(sorted(set(future["basis"]) - {"model"}))
            note = f" (basis: {guesses})" if guesses else ""
            axes.set_title(f"{location} · {variable}{note}")
        keys = {
            label: handle
            for axes in figure.axes
            for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
        }
        legend = figure.legend(
            keys.values(), keys, loc="outside lower center", ncols=6, frameon=False
        )
        # On the chart, each band lies over the wider ones.
        for depth, swatch in enumerate(legend.get_patches(), start=1):
            swatch.set_alpha(1 - (1 - _BAND_OPACITY) ** depth)
        if path:
            figure.savefig(path)
    return figure


def _draw_fan(axes: Axes, past: dict[str, list[Any]], future: dict[str, list[Any]]) -> None:
    before = _wall_clock(past["time"])
    observed = np.array(past["value"], dtype=float)
    # The fan opens from the last observation.
    ahead = [*before[-1:], *_wall_clock(future["time"])]

    def opened(column: str) -> list[float]:
        return [*observed[-1:], *future[column]]

    # Dots show the readings between two gaps, which a line cannot. A site has no readings.
    line, label = ("--", "Estimated") if "neighbours" in future["basis"] else (".-", "Observed")
    axes.plot(before, observed, line, color=_INK, linewidth=1.1, markersize=1.5, label=label)
    axes.plot(ahead, opened("mean"), color=_ACCENT, linewidth=1.6, label="Forecast")
    style: Any = {"color": _ACCENT, "alpha": _BAND_OPACITY, "linewidth": 0}
    for label, (low, high) in _BANDS.items():
        axes.fill_between(ahead, opened(low), opened(high), label=label, **style)
    axes.axvline(ahead[0], color=_MUTED, alpha=0.45, linewidth=0.8)


def _wall_clock(times: list[Any]) -> list[Any]:
    """Times as the stream's own clock showed them; step numbers stay as they are."""
    parsed = (datetime.fromisoformat(time) if isinstance(time, str) else time for time in times)
    return [time.replace(tzinfo=None) if isinstance(time, datetime) else time for time in parsed]
