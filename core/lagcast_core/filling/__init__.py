"""Estimates where there is no reading: in a series' gaps, and at sites without a sensor."""
