"""The paper's model: a few mixtures of all series' lags drive all series.

W has a row for each series at each chosen lag and a column for each series, and is of low rank. It
is fitted by tensor projected gradient, which finds the mixtures that predict. Those need not be the
ones that vary most. The lags, the ridge, the memory and the rank are chosen on later rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Floats
from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting.corrections.lags.past import (
    DEPARTURES,
    INNOVATIONS,
    STRETCHES,
    FitRows,
    Lagged,
    explained_share,
    with_handicap,
)
from lagcast_core.forecasting.linear import Solver
from lagcast_core.forecasting.moments import ratio
from lagcast_core.regression import Design, Tucker
from lagcast_core.regression.components import principal_axes

_MOST_INPUT_CELLS = 100_000_000  # rows x inputs, past which no lag is added
_SEARCHED_CELLS = 40_000_000  # rows x series, past which only the first choice is tried
_SCREENED_ROWS, _SCREENED_PATTERNS = 4000, 6


class Block(NamedTuple):
    """S inputs: every series' departure or innovation, averaged over the lags `first` to `last`."""

    reads: int
    first: int
    last: int

    def of(self, past: Lagged) -> Floats:
        lags = past[self.reads][self.first - 1 : self.last]
        mean: Floats = lags[0] if len(lags) == 1 else np.add.reduce(lags) / np.float32(len(lags))
        return mean


# Those that are tried beside the first choice. The last is the level that the field has had.
_FURTHER = (
    Block(DEPARTURES, 1, 1),
    Block(INNOVATIONS, 1, 1),
    Block(INNOVATIONS, 2, 2),
    Block(DEPARTURES, 3, 24),
)


class Choice(NamedTuple):
    blocks: tuple[Block, ...]
    ridge: float  # for each row
    rows: int  # the newest so many are fitted on
    rank: int


@dataclass(frozen=True)
class LowRank:
    choice: Choice
    tucker: Tucker  # of (blocks x S) x S x 1, for targets in units of `scale`
    scale: Floats  # S
    explained: float  # the share of the later squared error; at 0 it is kept current but not used

    @property
    def depth(self) -> int:
        return max(block.last for block in self.choice.blocks)

    def predict(self, past: Lagged) -> Floats:
        mixtures = sum(block.of(past) @ inputs for block, inputs in self._inputs())
        predicted: Floats = (mixtures @ self._core) @ self.tucker.factors[1].T * self.scale
        return predicted

    def add_weights(self, targets: Floats, weights: Floats) -> None:
        mixtures = self._core @ ((targets * self.scale) @ self.tucker.factors[1])
        for (reads, first, last), inputs in self._inputs():
            weights[reads, first - 1 : last] += inputs @ mixtures / (last + 1 - first)

    def refitted(self, past: Lagged, residuals: Floats, solver: Solver) -> "LowRank":
        """With the same choices, going on from these factors."""
        rows = slice(-self.choice.rows, None)
        inputs = _joined([block.of(past.rows(rows)) for block in self.choice.blocks])
        targets = _standard(residuals[rows], self.scale)
        return replace(self, tucker=_solve(solver, inputs, targets, self.choice, self.tucker))

    @property
    def _core(self) -> Floats:
        core: Floats = self.tucker.core @ self.tucker.factors[2][0]
        return core

    def _inputs(self) -> Iterator[tuple[Block, Floats]]:
        blocks = self.choice.blocks
        return zip(
            blocks, self.tucker.factors[0].reshape(len(blocks), len(self.scale), -1), strict=True
        )


def fit_low_rank(sample: FitRows, residuals: Floats, solver: Solver) -> LowRank:
    """For the n x S residuals that the other parts leave."""
    scale = np.sqrt(ratio((residuals**2).sum(0), sample.observed.sum(0))) + 0.01 * sample.noise
    best = _Search(sample, _standard(residuals, scale), solver).best()
    choice = best.choice._replace(
        rows=best.choice.rows + len(residuals) - sample.split, rank=best.rank
    )
    return LowRank(choice, best.tucker, scale, best.explained).refitted(
        sample.past, residuals, solver
    )


def _standard(residuals: Floats, scale: Floats) -> Floats:
    standard: Floats = residuals / scale
    return standard.clip(-hp.LARGEST_INNOVATION, hp.LARGEST_INNOVATION, out=standard)


def _joined(blocks: list[Floats]) -> Floats:
    return blocks[0] if len(blocks) == 1 else np.hstack(blocks)


def _solve(
    solver: Solver, inputs: Floats, targets: Floats, choice: Choice, start: Tucker | None
) -> Tucker:
    return solver.solve(
        Design(inputs[None], len(inputs)),
        targets[..., None],
        (choice.rank, choice.rank, 1),
        start,
        ridge=choice.ridge * len(inputs),
        tolerance=hp.SOLVER_TOLERANCE,
        max_iterations=hp.SOLVER_ITERATIONS,
    )


def _lowest_good_rank(gains: Floats) -> int:
    """Of the ranks from 1, the first whose gain is as good as the best one's."""
    return 1 + int(np.argmax(gains >= gains.max() - 0.005 * abs(gains.max())))


class _Trial(NamedTuple):
    """A choice at its highest rank, and the lower rank that does best on the later rows."""

    choice: Choice
    full: Tucker  # its output columns are its components, the strongest first
    rank: int
    gain: float
    explained: float

    @property
    def tucker(self) -> Tucker:
        core, (inputs, outputs, slices) = self.full
        basis, triangle = np.linalg.qr(core[:, : self.rank, 0])
        return Tucker(triangle[..., None], [inputs @ basis, outputs[:, : self.rank], slices])


class _Search:
    """Changes one choice at a time, and keeps a change if it lowers the loss on later rows."""

    def __init__(self, sample: FitRows, targets: Floats, solver: Solver) -> None:
        self._sample, self._targets, self._solver = sample, targets, solver
        self._total = float(np.square(targets[sample.split :]).sum())
        self._blocks: dict[Block, Floats] = {}
        self._tried: set[Choice] = set()

    def best(self) -> _Trial:
        split, (rows, count) = self._sample.split, self._targets.shape
        rank = max(1, min(hp.MOST_RANK, count, rows // 8))
        first = Choice((Block(INNOVATIONS, 1, 1),), hp.FIRST_RIDGE, split, rank)
        if self._targets.size > _SEARCHED_CELLS:
            return self._try(first, None)
        room = max(1, min(hp.MOST_BLOCKS, _MOST_INPUT_CELLS // self._targets.size))
        lags = self._telling_lags()[:room]
        best = self._try(first._replace(blocks=tuple(Block(INNOVATIONS, k, k) for k in lags)), None)
        best = self._with_best_ridge(best)
        best = self._better(
            best, best.choice._replace(blocks=tuple(Block(DEPARTURES, k, k) for k in lags))
        )
        for start in self._sample.memories[1:]:
            best = self._better(best, best.choice._replace(rows=split - start), shorter=True)
        if not best.explained:
            return best
        for block in _FURTHER:
            blocks = best.choice.blocks
            if (
                len(blocks) < room
                and block not in blocks
                and block.last <= self._sample.longest_lag
            ):
                best = self._better(best, best.choice._replace(blocks=(*blocks, block)))
        return self._with_best_ridge(best)

    def _with_best_ridge(self, best: _Trial) -> _Trial:
        lowest, highest = hp.RIDGE_RANGE
        for factor in (hp.RIDGE_STEP, 1 / hp.RIDGE_STEP):
            before = None
            while best is not before and lowest <= (ridge := best.choice.ridge * factor) <= highest:
                before, best = best, self._better(best, best.choice._replace(ridge=round(ridge, 9)))
        return best

    def _better(self, best: _Trial, choice: Choice, shorter: bool = False) -> _Trial:
        if choice in self._tried:
            return best
        trial = self._try(choice, best.full)
        # A change must gain a hundredth, and something that is not lost in the rounding.
        needed = best.gain + 0.01 * abs(best.gain) + 1e-4 * self._total
        return trial if with_handicap(trial.gain, shorter) > needed else best

    def _try(self, choice: Choice, start: Tucker | None) -> _Trial:
        self._tried.add(choice)
        split = self._sample.split
        for block in set(choice.blocks) - set(self._blocks):
            self._blocks[block] = block.of(self._sample.past)
        inputs = _joined([self._blocks[block][split - choice.rows :] for block in choice.blocks])
        if start and (more := inputs.shape[1] - start.shape[0]) > 0:
            start = Tucker(
                start.core, [np.pad(start.factors[0], ((0, more), (0, 0))), *start.factors[1:]]
            )
        earlier = self._targets[split - choice.rows : split]
        core, (to_mixtures, outputs, slices) = _solve(
            self._solver, inputs[: choice.rows], earlier, choice, start
        )

        # The best weights of a lower rank are the leading components of the fitted values.
        core = core @ slices[0]
        fitted, predicted = np.split(inputs @ to_mixtures @ core, [choice.rows])
        energy = fitted.T @ fitted + choice.ridge * choice.rows * core.T @ core
        axes = np.linalg.eigh(energy).eigenvectors[:, ::-1]
        predicted, actual = predicted @ axes, self._targets[split:] @ (outputs @ axes)
        stretches = np.array_split(predicted * (2 * actual - predicted), STRETCHES)
        gains = np.array([part.sum(0) for part in stretches]).cumsum(1)  # stretches x ranks
        rank = _lowest_good_rank(gains.sum(0))
        full = Tucker(
            (core @ axes)[..., None], [to_mixtures, outputs @ axes, np.ones((1, 1), core.dtype)]
        )
        gains = gains[:, rank - 1]
        return _Trial(choice, full, rank, float(gains.sum()), explained_share(gains, self._total))

    def _telling_lags(self) -> list[int]:
        """Lag 1, and those at which two halves of the rows agree on what foretells the targets."""
        split, longest = self._sample.split, min(self._sample.longest_lag, hp.USUAL_LAGS)
        if longest < 6:
            return [1]
        rows = slice(max(0, split - _SCREENED_ROWS), split)
        targets, past = self._targets[rows], self._sample.past.innovations[:longest, rows]
        patterns = principal_axes(targets[None], _SCREENED_PATTERNS) @ targets.T
        edges = np.linspace(0, len(targets), 5).astype(int)
        a, b, c, d = (patterns[:, i:j] @ past[:, i:j] for i, j in pairwise(edges))
        agreement = np.einsum("kps,kps->k", a + c, b + d)
        bar = max(8 * np.median(np.abs(agreement)), 0.05 * agreement.max())
        return [1, *(int(k) + 1 for k in np.argsort(-agreement) if k and agreement[k] > bar)]
