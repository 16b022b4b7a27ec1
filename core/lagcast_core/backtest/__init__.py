"""Scoring forecasts against what happened, beside those of repeating the last season."""

from lagcast_core.backtest.scoring import Scorecard, Scores, spread_origins

__all__ = ["Scorecard", "Scores", "spread_origins"]
