"""Forecasts with no server, from the same window and model code."""

from lagcast_service.local.frames import forecast

__all__ = ["forecast"]
