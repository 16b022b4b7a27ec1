"""The pretrained network, which has never seen the stream: `forecast(context, cells)`."""

from lagcast_core.forecasting.prior.predict import BaseForecast, forecast

__all__ = ["BaseForecast", "forecast"]
