"""The forecaster: `predict(fit(history, horizon), history)` gives an `Outlook`."""

from lagcast_core.forecasting.combining.record import HELD_OUT, LIVE
from lagcast_core.forecasting.context import LEAST_READINGS, Cells
from lagcast_core.forecasting.distribution.outlook import MAX_HORIZON, Outlook
from lagcast_core.forecasting.distribution.quantiles import Distribution
from lagcast_core.forecasting.experts.plain_var import VarOptions
from lagcast_core.forecasting.forecaster import fit, predict, refit_due
from lagcast_core.forecasting.model import Model, PlacedModel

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
]
