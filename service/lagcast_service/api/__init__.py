"""The REST routes and what stands before them: access checks, limits, errors and metrics."""
