"""The time grid and the rolling window: from stored rows to what a model may see.

Start at `window.py`. It takes rows through three stages:

1. The grid is inferred from a `sample` of times: `cadence` finds its step, `alignment` its phase.
2. A `buffer` turns rows into cells, one for each step and series (`aggregation`), and holds the
   newest in a `rolling` array.
3. The `arrangement` says which steps and series make up the window, by the rules in `origin`,
   `liveness`, `implicit_zeros` and `batching`.

A *time* is in nanoseconds, or is a step number of the user's. A *step* is an index on the grid,
and is *filled* if any series has a reading in it. A *position* counts only filled steps. A buffer
gives each *series* that it meets a number; those in the window also have a *column* of its array.
"""
