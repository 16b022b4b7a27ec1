"""Scoring forecasts against what happened, beside those of repeating the last season."""

from lagcast_core.backtest.scoring import Scorecard, VariableScores, spread_origins

__all__ = ["Scorecard", "VariableScores", "spread_origins"]
