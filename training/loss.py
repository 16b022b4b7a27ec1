"""What training minimises. Each error counts in units of its expected size, so that calm series
matter as much as wild ones."""

from typing import Any

import torch

from lagcast_core.forecasting.distribution.quantiles import LEVELS, MEDIAN, Q10, Q90
from lagcast_core.forecasting.prior.network import Encoding, Network, Output
from training.examples import Examples, Targets

_LEVELS = torch.tensor(LEVELS, dtype=torch.float32)[:, None, None]
_TAIL_WEIGHTS = (_LEVELS * (1 - _LEVELS)) ** -0.3  # far quantiles would learn too slowly otherwise
_QUANTILES, _MEAN, _ROUGH, _ERROR = 3.0, 0.5, 0.3, 0.1  # the weights of the four losses
_LARGEST_GRADIENT = 20.0  # of one cell
_TAIL_SHARE = 0.05  # of the widest interval, in a cell's unit: rare events must not seem wild
_BELOW_ZERO = 0.05  # what is left of the loss for going below zero, which is clipped away anyway
_MEAN_REACH = 4  # times the shorter side of the 80% interval
_BEYOND = 0.05  # the loss of a quantile for each unit that it lies past all outcomes
_LINEAR_RANGE = 4  # in units
_WILD_OUTCOME = 30.0  # past this many units, the mean's loss is linear
_WILD_ERROR = 300  # past this many expected errors, one counts by its logarithm


class _Bounded(torch.autograd.Function):
    """Limits each cell's gradient, so that one wild outcome does not take over a batch."""

    @staticmethod
    def forward(_: Any, values: torch.Tensor) -> torch.Tensor:
        return values.float()

    @staticmethod
    def backward(_: Any, gradient: torch.Tensor) -> torch.Tensor:
        return gradient / (gradient.norm(dim=0) / _LARGEST_GRADIENT).clamp(min=1)


def loss_of(weights: dict[str, torch.Tensor], batch: Examples) -> tuple[torch.Tensor, torch.Tensor]:
    """The batch's loss, and the mean logarithm of its cells' CRPS."""
    network = Network(weights, torch, torch.detach, _Bounded.apply)
    with torch.autocast("cpu", torch.bfloat16):
        encoding = Encoding._make(x[..., None, :] for x in network.encode(batch.origin))
        out = network.decode(encoding, batch.cell)
    known, outcome = batch.targets.outcome.isfinite(), batch.targets.outcome.nan_to_num()
    lowest = batch.targets.lowest
    served = torch.maximum(out.quantiles, lowest).detach()
    unit = out.error.detach() + _TAIL_SHARE * (1 + served[-1] - served[0])

    # Accidents without a precedent in the series would give every series absurd far quantiles.
    median, reach = served[MEDIAN], served[Q90] - served[Q10]
    least = batch.cell.extremes[0].minimum(served[Q10]) - reach
    most = batch.cell.extremes[1].maximum(served[Q90]) + reach
    held = outcome.clamp(least, most)
    beyond = (out.quantiles - most).relu() + (least - out.quantiles).relu() * (least > lowest)
    miss = _compressed((held - median) / unit) - _compressed((out.quantiles - median) / unit)
    pinball = torch.maximum(_LEVELS * miss, (_LEVELS - 1) * miss)
    # A quantile under an outcome of zero is served as zero, and so is right.
    at_zero = (outcome <= lowest + 1e-4 * (1 + lowest.abs())) & (miss > 0)
    pinball = torch.where(at_zero, _BELOW_ZERO * pinball, pinball)
    rough = (outcome - out.rough).abs()
    laplace = _WILD_ERROR * torch.log1p(rough.detach() / out.error / _WILD_ERROR) + out.error.log()
    total = (
        _QUANTILES * (pinball * _TAIL_WEIGHTS + _BEYOND * _compressed(beyond / unit)).mean(0)
        + _MEAN * _loss_of_the_mean(out, served, outcome, unit, batch.targets)
        + _ROUGH * rough / unit
        + _ERROR * laplace
    )
    plain = (outcome - served)[Q10 : Q90 + 1]
    crps = 2 * (plain * (_LEVELS[Q10 : Q90 + 1] - (plain < 0).float())).mean(0)
    return (total * known).sum(), ((crps + 0.01).log() * known).mean()


def _compressed(errors: torch.Tensor) -> torch.Tensor:
    """A rising function changes no quantile, and this one lets the far ones learn evenly."""
    return errors * torch.rsqrt(torch.sqrt(1 + (errors / _LINEAR_RANGE) ** 2))


def _loss_of_the_mean(
    out: Output, served: torch.Tensor, outcome: torch.Tensor, unit: torch.Tensor, targets: Targets
) -> torch.Tensor:
    """The outcome is winsorised, or accidents that a series never had would shift its mean."""
    reach = (
        _MEAN_REACH * torch.minimum(served[Q90] - served[MEDIAN], served[MEDIAN] - served[Q10])
        + targets.reach
    )
    winsorised = served[MEDIAN] + (outcome - served[MEDIAN]).clamp(-reach, reach)
    unit = unit + targets.rarity
    return torch.nn.functional.huber_loss(
        out.mean / unit, winsorised / unit, reduction="none", delta=_WILD_OUTCOME
    )
