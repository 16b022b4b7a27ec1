"""Replay a stream through the server's own window and model, and score what it forecast."""

from lagcast_core.backtest.replay import Replayed, replay
from lagcast_core.backtest.scoring import Scorecard, Scores, spread_origins

__all__ = ["Replayed", "Scorecard", "Scores", "replay", "spread_origins"]
