"""The time grid and the rolling window: from stored rows to what a model may see."""
