"""What `import lagcast` offers: one-off forecasts and backtests, `Forecaster`, and plots."""
