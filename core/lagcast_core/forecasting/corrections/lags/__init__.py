"""The lag regression: a vector autoregression over all series, in four parts."""
