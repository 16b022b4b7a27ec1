"""The part of each total that fills its gaps. Before the window, a gap is at its series' mean."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from lagcast.answers.sites import SitesView
from lagcast.answers.view import View
from lagcast_core.arrays import Floats, Ints
from lagcast_core.errors import Conflict
from lagcast_core.filling.estimates import GapSums
from lagcast_core.forecasting.moments import blocks, standardised
from lagcast_core.forecasting.outliers import without_outliers
from lagcast_core.window.stored import PeriodSums

_BLOCK_CELLS = 1 << 20
_LEVEL_DOUBT = 0.5  # of a series' standard deviation: how far off its mean may be, for a whole gap


def gap_sums(
    view: View, edges: Ints, series: Ints, group: Ints, stored: PeriodSums | None
) -> GapSums:
    """Of the view's `series` (or -1) in their `group`s, for the rows between these `edges`.

    `stored` has the readings of those rows that lie before the window.
    """
    by_series, groups = np.zeros(len(view.live), np.int64), int(group[-1]) + 1
    by_series[series[series >= 0]] = group[series >= 0]
    series = np.sort(series[series >= 0])
    parts = view.estimates(series, int(edges[0]), int(edges[-1]))
    sums = GapSums.of(parts, edges, by_series, groups)
    if stored is None:
        return sums
    if isinstance(view, SitesView):
        raise Conflict("a site without a sensor is estimated only as far back as the window")
    # Series are numbered as in the history from here on.
    series = series[~view.zero[series]]
    own = view.in_history(series)
    edges = edges.clip(max=view.holds_from)
    found = _before_the_window(view.established, edges, own[own >= 0], stored)
    total, cells, negative, deviation = np.zeros((4, len(edges) - 1, groups))
    for block, missing, mean, size in found:
        at = by_series[series[own >= 0][block]]
        np.add.at(total.T, at, (missing * mean).T)
        np.add.at(cells.T, at, missing.T)
        np.add.at(negative.T, at, (missing * (mean < 0)).T)
        np.hypot.at(deviation.T, at, (size * np.sqrt(missing + (_LEVEL_DOUBT * missing) ** 2)).T)
    lasting = np.full(cells.shape, _LEVEL_DOUBT**2)
    return sums.plus(GapSums(total, cells, negative, deviation, lasting))


def _before_the_window(
    view: View, edges: Ints, series: Ints, stored: PeriodSums
) -> Iterator[tuple[Ints, Floats, Floats, Floats]]:
    """Positions among the series; rows x those, their gaps' steps; their means and deviations."""
    entries = stored.entries
    at = view.ids.among(stored.ids)[series] if len(stored.first) else np.full(len(series), -1)
    first = np.append(stored.first, edges[-1])[at]
    if (late := first > edges[0]).any():
        first[late & view.reported_before(int(edges[0]))[series]] = edges[0]
    readings = csr_array(
        (entries.readings, (entries.series, entries.step)), (len(stored.first) + 1, len(edges) - 1)
    )
    incomplete = np.flatnonzero(edges[-1] - first > readings.sum(1)[at])
    for block in blocks(len(incomplete), _BLOCK_CELLS // max(len(edges), len(view.history.steps))):
        some = incomplete[block]
        missing = np.diff(np.maximum(edges[:, None], first[some]), axis=0)
        missing -= readings[at[some]].toarray().T
        missing -= view.gaps.closures(series[some]).count(edges, first[some])
        _, mean, size = standardised(without_outliers(view.history.values[:, series[some]]))
        yield some, missing.clip(0).astype(float), mean, size
