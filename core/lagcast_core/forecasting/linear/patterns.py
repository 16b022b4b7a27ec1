"""The field reduced to its q leading patterns, so the tensor term's size does not grow with it."""

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.linear.lags import span_means
from lagcast_core.forecasting.linear.neighbours import laplacian
from lagcast_core.forecasting.linear.panel import PAD, Panel, blocks_of
from lagcast_core.forecasting.moments import spaced
from lagcast_core.history import History

EDGES = (0, 1, 2, 6, 24)
MOST_PATTERNS = 64
MOST_ROWS = 4000


def _centred(panel: Panel, series: slice, rows: Ints) -> Floats:
    return panel.departure[series][:, PAD + rows] - panel.level_at(series, rows)


def principal_patterns(panel: Panel) -> Floats:
    """The field's leading principal components, by a randomised power iteration."""
    rows = spaced(panel.rows, MOST_ROWS)
    series = len(panel.departure)
    count = max(1, min(MOST_PATTERNS, series, panel.rows // 3))
    sketch = np.random.default_rng(0).standard_normal(
        (len(rows), min(count + 10, series)), np.float32
    )
    blocks = blocks_of(series, len(rows))
    for _ in range(3):
        basis = np.linalg.qr(
            np.vstack([_centred(panel, block, rows) @ sketch for block in blocks])
        )[0]
        scores = sum(_centred(panel, block, rows).T @ basis[block] for block in blocks)
        sketch, _, turn = np.linalg.svd(scores, full_matrices=False)
    patterns: Floats = basis @ turn[:count].T
    return patterns


def extend_patterns(panel: Panel, patterns: Floats) -> Floats:
    """Give new series the loadings that best explain them by the known patterns."""
    new = np.flatnonzero(~patterns.any(1))
    if not len(new):
        return patterns
    scores = _scores(panel, patterns)[EDGES[-1] - 1 :]
    gram = scores.T @ scores
    gram += (0.01 * np.trace(gram) / len(gram) + 1e-9) * np.eye(len(gram), dtype=np.float32)
    extended = patterns.copy()
    extended[new] = np.linalg.solve(gram, (panel.departure[new, PAD:] @ scores).T).T
    return extended


def _scores(panel: Panel, patterns: Floats) -> Floats:
    """How strongly each pattern shows at each row, after enough zero rows for the longest lag."""
    level = (patterns.T @ panel.level)[:, panel.level_column(np.arange(panel.rows))]
    scores = patterns.T @ panel.departure[:, PAD:] - level
    return np.vstack([np.zeros((EDGES[-1] - 1, len(scores)), np.float32), scores.T])


def pattern_inputs(panel: Panel, patterns: Floats, rows: Ints) -> Floats:
    """Rows x (spans x q): the mean score of each pattern over each span of lags."""
    windows = _scores(panel, patterns)[rows[:, None] + np.arange(EDGES[-1])]
    inputs: Floats = (span_means(EDGES).T @ windows).reshape(len(rows), -1)
    return inputs


def pattern_outcomes(panel: Panel, patterns: Floats, rows: Ints, horizons: Ints) -> Floats:
    """Horizons x rows x q: the patterns in what each variable's own lags fail to forecast."""
    outcomes = np.zeros((len(horizons), len(rows), patterns.shape[1]), np.float32)
    edges = np.array(EDGES)[:, None]
    widths = np.diff(edges, axis=0)[..., None].astype(np.float32)
    for variable in range(panel.variables):
        for block in blocks_of(len(patterns), 8 * panel.rows, variable, panel.variables):
            values = np.ascontiguousarray(panel.departure[block, PAD - EDGES[-1] :].T)
            level = np.ascontiguousarray(panel.level[block].T)[panel.level_column(rows)]
            sums = np.cumsum(values, 0)[rows + EDGES[-1] - edges]
            own = ((sums[:-1] - sums[1:]) / widths - level).reshape(len(widths), -1)
            later = (values[rows + EDGES[-1] + horizons[:, None]] - level).reshape(
                len(horizons), -1
            )
            gram = own @ own.T
            gram += (1e-4 * np.trace(gram) + 1e-9) * np.eye(len(gram), dtype=np.float32)
            later -= np.linalg.solve(gram, own @ later.T).T @ own
            outcomes += later.reshape(len(horizons), len(rows), -1) @ patterns[block]
    return outcomes


def pattern_roughness(history: History, patterns: Floats) -> Floats | None:
    """The location graph's Laplacian, as it acts on the patterns."""
    graph = laplacian(history)
    if graph is None:
        return None
    by_location = patterns.reshape(len(history.locations), -1)
    roughness: Floats = (patterns.T @ (graph @ by_location).reshape(patterns.shape)).astype(
        np.float32
    )
    return (roughness + roughness.T) / 2
