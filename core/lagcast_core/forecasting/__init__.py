"""The forecaster: `predict(fit(history, horizon), history)` gives an `Outlook`."""

from lagcast_core.forecasting.base import share_base
from lagcast_core.forecasting.calibration.record import HELD_OUT, LIVE
from lagcast_core.forecasting.context import LEAST_READINGS, Cells
from lagcast_core.forecasting.distribution.outlook import MAX_HORIZON, Outlook
from lagcast_core.forecasting.distribution.quantiles import Distribution
from lagcast_core.forecasting.forecaster import fit, predict, refit_due
from lagcast_core.forecasting.model import Model, PlacedModel
from lagcast_core.forecasting.plain_var import VarOptions

__all__ = [
    "HELD_OUT",
    "LEAST_READINGS",
    "LIVE",
    "MAX_HORIZON",
    "Cells",
    "Distribution",
    "Model",
    "Outlook",
    "PlacedModel",
    "VarOptions",
    "fit",
    "predict",
    "refit_due",
    "share_base",
]
