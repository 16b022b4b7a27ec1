"""A few strong links for each series: another series at one lag, as in the paper's Greedy.

Cross-correlations of the innovations name some candidates. Forward selection then takes them one at
a time, beside the series' own lags, for as long as each explains more than the best of so many
would by chance. How high that bar is, and how much of the past counts, is chosen on later rows.
"""

from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting.corrections.lags.own import own_features
from lagcast_core.forecasting.corrections.lags.past import (
    DEPARTURES,
    INNOVATIONS,
    STRETCHES,
    FitRows,
    Lagged,
    explained_share,
    relagged,
    unlagged,
    with_handicap,
)
from lagcast_core.forecasting.moments import blocks, largest, ratio, summing
from lagcast_core.parallel import in_parallel

_PRODUCTS = 4e9  # of series x series x lags x rows, that the search may take
_FEWEST_COMPARED = 64
_BLOCK_VALUES = 1 << 20
_LEAST_ROWS = 30
# A departure is the plainer reading of a source, so it wins a near tie with an innovation.
_PREFERENCE = np.array([1.03, 1])


@dataclass(frozen=True)
class Links:
    """Each array has an entry for each link."""

    target: Ints
    source: Ints
    lag: Ints
    reads: Ints  # DEPARTURES or INNOVATIONS
    weight: Floats
    explained: float  # the share of the linked series' later squared error

    @property
    def depth(self) -> int:
        return int(self.lag.max())

    def predict(self, past: Lagged) -> Floats:
        _, steps, count = past.departures.shape
        values = np.empty((len(self.lag), steps), np.float32)
        for reads, lagged in enumerate(past):
            these = self.reads == reads
            values[these] = lagged[self.lag[these] - 1, :, self.source[these]]
        sums: Floats = (summing(self.target, count) @ (values * self.weight[:, None])).T
        return sums

    def add_weights(self, targets: Floats, weights: Floats) -> None:
        at = self.reads, self.lag - 1, self.source
        np.add.at(weights, at, self.weight * targets[self.target])


class _Sources(NamedTuple):
    series: Ints  # B: those that have any
    source: Ints  # B x candidates
    lag: Ints
    tried: int  # sources x lags, for each series


def fit_links(sample: FitRows, targets: Floats, innovations: Floats) -> Links | None:
    """For n x S targets, of which own lags leave those `innovations`. None if none wins later."""
    if sample.split < _LEAST_ROWS:
        return None
    series, source, lag, tried = _candidates(sample, innovations)
    if not len(series):
        return None
    sample, targets = sample.last(hp.LINK_ROWS), targets[-hp.LINK_ROWS :]
    source, lag = np.tile(source, 2), np.tile(lag, 2)
    reads = np.repeat([DEPARTURES, INNOVATIONS], hp.LINK_CANDIDATES)
    lagged = relagged(np.array([unlagged(x, slice(None)).T for x in sample.past]), len(targets))
    own, chance = len(sample.own_lags), 2 * np.log(10 * tried)

    # For each memory and bar: the later gains, the linked series' later loss, and the weights.
    choices = len(sample.memories), len(hp.LINK_BARS)
    weights = np.zeros((*choices, *lag.shape), np.float32)

    def select(block: slice) -> tuple[Floats, Floats]:
        these = series[block]
        gains, totals = np.zeros((*choices, STRETCHES)), np.zeros(choices)
        features = own_features(sample.own_lags, sample.past.departures, these)
        table = np.hstack(
            [features, lagged[reads, source[block], lag[block] - 1], targets.T[these, None]]
        )
        table *= (sample.observed[:, these] / sample.noise[these]).T[:, None]
        moments = np.array(
            [table[..., a:b] @ table[..., a:b].mT for a, b in pairwise(sample.edges)], float
        )
        for memory, first in enumerate(sample.memories):
            readings = sample.observed[first : sample.split, these].sum(0)
            fitted = _forward_selection(moments[memory:-STRETCHES].sum(0), readings, own, chance)
            losses = np.vecdot(
                fitted[:, None, :, None] @ moments[-STRETCHES:], fitted[:, None, :, None]
            )[..., 0]
            gains[memory] = (losses[0] - losses[1:]).sum(2)
            totals[memory] = fitted[1:, :, own:-1].any(2) @ losses[0].sum(0)
            readings = sample.observed[first:, these].sum(0)
            fitted = _forward_selection(moments[memory:].sum(0), readings, own, chance)
            weights[memory, :, block] = fitted[1:, :, own:-1]
        return gains, totals

    size = _BLOCK_VALUES // len(targets) // (own + len(reads))
    gains, totals = np.zeros((*choices, STRETCHES)), np.zeros(choices)
    for gained, total in in_parallel(select, blocks(len(series), size)):
        gains, totals = gains + gained, totals + total
    best = max(
        np.ndindex(choices), key=lambda choice: with_handicap(gains[choice].sum(), choice[0])
    )
    row, column = found = np.nonzero(weights[best])
    if not (explained := explained_share(gains[best], float(totals[best]))) or not len(row):
        return None
    return Links(
        series[row], source[found], lag[found], reads[column], weights[best][found], explained
    )


def _candidates(sample: FitRows, innovations: Floats) -> _Sources:
    """A wide stream is searched at fewer lags, on fewer rows, and then in batches of ids."""
    count, longest = innovations.shape[1], sample.longest_lag
    fewest, most = hp.LINK_SEARCH_ROWS
    lags = int(np.clip(_PRODUCTS / count**2 / most, min(hp.USUAL_LAGS, longest), longest))
    searched = min(sample.split, int(np.clip(_PRODUCTS / count**2 / lags, fewest, most)))
    size = max(int(2 * _PRODUCTS / count / lags / searched), _FEWEST_COMPARED)
    rows, tried = slice(sample.split - searched, sample.split), lags * min(size, count)
    # With rows left for the selection to tell by, a weaker sign of a link will do.
    bar = 2 * np.log(10 * tried) * min(1, 2 * searched / sample.split) ** 0.25

    def search(batch: slice) -> list[tuple[Ints, Ints, Ints]]:
        found = []
        # Clipping keeps two spikes that happen to follow each other from making a link.
        targets = innovations[rows, batch].clip(-3, 3)
        sources = unlagged(sample.past.innovations[:lags, rows], batch).clip(-3, 3)
        targets = ratio(targets, np.linalg.norm(targets, axis=0)).T.copy()
        sources = ratio(sources, np.sqrt(np.mean(sources**2, 0)))
        for block in blocks(len(targets), max(4 * _BLOCK_VALUES // tried, 64)):
            own = np.arange(len(targets))[block]
            scores = np.empty((len(own), lags, len(targets)), np.float32)  # normal under chance
            for lag in range(lags):
                np.matmul(targets[block], sources[lags - 1 - lag :][:searched], out=scores[:, lag])
            scores[np.arange(len(own)), :, own] = 0
            flat = np.abs(scores, out=scores).reshape(len(own), -1)
            hopeful = flat.max(1) ** 2 > bar
            lag_index, source = np.divmod(largest(flat[hopeful], hp.LINK_CANDIDATES), len(targets))
            found.append((batch.start + own[hopeful], batch.start + source, lag_index + 1))
        return found

    batches = in_parallel(search, blocks(count, -(-count // -(-count // size))))
    series, source, lag_of = map(np.concatenate, zip(*chain(*batches), strict=True))
    return _Sources(series, source, lag_of, tried)


def _forward_selection(moments: Floats, readings: Ints, own: int, chance: float) -> Floats:
    """(No links, then each bar) x series x columns: the weights that leave the least residual.

    The moments' columns are the `own` features, the candidates, and the target, whose weight is -1.
    """
    size, each = moments.shape[1], np.arange(len(moments))
    scale = np.einsum("sii->si", moments)[:, :-1] + 1e-3
    moments = moments + np.eye(size) * np.pad(1e-5 * scale + 1e-3, ((0, 0), (0, 1)))[:, None]
    # `left` holds the moments of what the chosen columns leave of the others, and `mixing` how
    # each of those residuals is made of the candidates and the target.
    on_own = np.linalg.solve(moments[:, :own, :own], moments[:, :own, own:])
    left = moments[:, own:, own:] - moments[:, own:, :own] @ on_own
    mixing = np.tile(np.eye(size - own), (len(moments), 1, 1))
    found = np.zeros((1 + len(hp.LINK_BARS), len(moments), size - own))
    found[..., -1], going_on = -1, np.ones((len(hp.LINK_BARS), len(moments)), bool)
    for _ in range(hp.MOST_LINKS):
        gains = left[:, -1, :-1] ** 2 / (np.einsum("sii->si", left)[:, :-1] + 1e-4 * scale[:, own:])
        best = (gains * _PREFERENCE.repeat(hp.LINK_CANDIDATES)).argmax(1)
        noise = (left[:, -1, -1] - gains[each, best]) / np.maximum(
            readings - own - hp.MOST_LINKS, 1
        )
        going_on &= gains[each, best] > np.multiply.outer(hp.LINK_BARS, chance * noise + 1e-9)
        if not going_on.any():
            break
        slopes = left[each, best] / (left[each, best, best, None] + 1e-9)
        left = left - left[each, :, best, None] * slopes[:, None]
        mixing = mixing - mixing[each, :, best, None] * slopes[:, None]
        found[1:] = np.where(going_on[..., None], -mixing[..., -1], found[1:])
    return np.concatenate([-np.einsum("soc,bsc->bso", on_own, found), found], 2)
