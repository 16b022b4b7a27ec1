"""From a point forecast to quantiles, and from those to joint paths, totals and scenarios."""
