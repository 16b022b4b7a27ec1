"""Fits a design to a panel, in rounds: each fits what the last one left unusual."""

from copy import copy

import numpy as np

from lagcast_core.arrays import Bools, Floats
from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting.effects.design import EffectDesign
from lagcast_core.forecasting.effects.mixed_model import Moments, mixed_fit, own_weights, pooled_fit
from lagcast_core.forecasting.effects.panel import Panel
from lagcast_core.forecasting.moments import blocks, median_of, ratio

_STRETCHES = 24  # of the history, within each of which errors may go together in any way
_NOISE_READINGS = 10  # for which the other series' noise counts in a series' own


class LeastSquares:
    """For a panel's B series and a design's F features. Fitting changes `weights` in place."""

    def __init__(self, design: EffectDesign, panel: Panel) -> None:
        self.design, self.panel = design, panel
        rows, count = panel.weights.shape
        stack = np.empty((len(design.features), rows, count), np.float32)
        for table, column in zip(stack, design.columns(panel.extent, panel.shapes), strict=True):
            table[:] = column
        self._features = np.ascontiguousarray(stack.transpose(1, 2, 0))
        self._stretches = list(blocks(rows, max(-(-rows // _STRETCHES), 4)))
        # B x rows x F: what is unusual of the features, each row times the root of its weight.
        self._x, self._root = panel.unusual(self._features).swapaxes(0, 1), np.ones(1, np.float32)
        self._weigh_rows(panel.weights)
        self.weights = np.zeros((count, len(stack)), np.float32)
        self.effects = np.zeros((rows, count), np.float32)
        self.residuals = panel.residuals(None)

    def keeping(self, kept: Bools) -> "LeastSquares":
        """With some of the features."""
        fewer = copy(self)
        fewer.design, fewer._gram = self.design.keeping(kept), self._gram[:, kept][..., kept]
        for name in ("_features", "_x", "_information", "weights"):
            setattr(fewer, name, getattr(self, name)[..., kept])
        return fewer

    @property
    def sizes(self) -> Floats:
        """F: how far each feature usually moves a series, in that series' residuals."""
        moves = np.abs(self.weights) * np.sqrt(np.einsum("bff->bf", self._gram) / len(self.effects))
        sizes: Floats = ratio(moves, self.panel.spread(self.residuals)[:, None]).mean(0)
        return sizes

    def fit_pooled(self) -> "LeastSquares":
        """One set of weights for all series."""
        for turn in range(3 if self.design.features else 0):
            if turn == 2:
                self._discount_upheavals()
            moments, inflation, _ = self._moments()
            self._take(pooled_fit(moments, self.design.groups, inflation))
        return self

    def fit_mixed(self) -> tuple[Floats, Floats]:
        """Each series' own. Gives the pooled weights, and the penalties on deviating from them."""
        for _ in range(2):
            moments, *inflations = self._moments()
            pooled, penalty = mixed_fit(moments, self.design.groups, *inflations)
            self._take(own_weights(moments, pooled, penalty))
        return pooled, penalty

    def fit_own(self, pooled: Floats, penalty: Floats) -> "LeastSquares":
        self._take(pooled)
        self._take(own_weights(self._moments()[0], pooled, penalty))
        self._discount_upheavals()
        self._take(own_weights(self._moments()[0], pooled, penalty))
        return self

    def _discount_upheavals(self) -> None:
        """Around a jump in level, any feature that happens to be on would seem to explain much.

        Not so in the additive form, where large residuals come with large effects, as in a flood.
        """
        if not self.panel.multiplicative:
            return
        local = self.panel.smoothed(self.residuals**2)
        usual = median_of(np.where((self.panel.weights > 0) & (local > 0), local, np.nan))
        excess = ratio(local, hp.UPHEAVAL * np.nan_to_num(usual))
        self._weigh_rows(1 / excess.clip(1))

    def _weigh_rows(self, factors: Floats) -> None:
        root = np.sqrt(factors)
        self._root, self._x = self._root * root, self._x * root.T[..., None]
        self._gram = self._x.mT @ self._x
        self._information = np.array(
            [np.einsum("btf,btf->bf", *[self._x[:, k]] * 2) for k in self._stretches]
        )

    def _take(self, weights: Floats) -> None:
        self.weights[:] = weights
        self.effects = np.einsum("tbf,bf->tb", self._features, self.weights)
        self.residuals = self.panel.residuals(self.effects)

    def _moments(self) -> tuple[Moments, Floats, Floats]:
        """With them, how far errors that go together inflate pooled and own weights' variance."""
        residuals, freedom = (self.residuals * self._root).T, self.panel.freedom
        squares = (residuals**2).sum(1)
        usual = np.median(ratio(squares, freedom))
        precision = ratio(
            freedom + _NOISE_READINGS, squares + _NOISE_READINGS * usual + 1e-8 * freedom
        )
        scores = np.array([(residuals[:, None, k] @ self._x[:, k])[:, 0] for k in self._stretches])
        scores, information = scores * precision[:, None], self._information * precision[:, None]
        gram = self._gram * precision[:, None, None]
        moments = Moments(gram, scores.sum(0) + (gram @ self.weights[..., None])[..., 0])
        pooled = _inflation(scores.sum(1, keepdims=True), information.sum(1, keepdims=True))
        return moments, pooled, _inflation(scores, information)


def _inflation(scores: Floats, information: Floats) -> Floats:
    """F: the variance of these stretches x series x F scores, over what white noise would give.

    It is taken around each weight's best value, so an effect that is not yet fitted is no noise.
    """
    share = ratio(information, information.sum(0))
    squares = (scores - share * scores.sum(0)) ** 2 / (1 - share).clip(0.2)
    return ratio(squares.sum((0, 1)), information.sum((0, 1))).clip(1)
