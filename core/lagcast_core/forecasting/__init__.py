"""The forecaster: `predict(fit(history, horizon), history)` gives an `Outlook`."""

from lagcast_core.forecasting.fitting import fit, refit_due
from lagcast_core.forecasting.model import Model
from lagcast_core.forecasting.outlook import MAX_HORIZON, Outlook
from lagcast_core.forecasting.plain_var import VarOptions
from lagcast_core.forecasting.prediction import predict
from lagcast_core.forecasting.uncertainty.distribution import Distribution

__all__ = [
    "MAX_HORIZON",
    "Distribution",
    "Model",
    "Outlook",
    "VarOptions",
    "fit",
    "predict",
    "refit_due",
]
