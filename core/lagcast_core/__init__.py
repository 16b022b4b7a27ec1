"""Arrays in, arrays out: tensor regression, the rolling window and the forecaster."""
