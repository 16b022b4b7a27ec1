"""Keeping models current: when a refit is due, the tasks that run it, and the fit itself."""
