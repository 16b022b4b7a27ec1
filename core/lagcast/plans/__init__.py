"""Plans: forecasts that are kept under a name, and the overrides that people make to them."""
