"""Accuracy on public data, beside peers, under one protocol."""
