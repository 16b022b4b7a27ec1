"""The record of past forecasts, and the weights and interval widths that it supports."""
