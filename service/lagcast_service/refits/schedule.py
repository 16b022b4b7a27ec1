"""When a stream is due for a refit."""

from collections.abc import Mapping

from lagcast.store import Head
from lagcast.stream.settings import settings_in_force
from lagcast_core.errors import InputError

CPU_SHARE = 0.1  # of a core for each worker, over all streams
SHORTEST_PAUSE = 2.0
LONGEST_BACKOFF = 600.0

# A load is a burst of at least this many rows and this share of all that were ever written.
LOAD_ROWS, LOAD_SHARE = 20_000, 0.01
LOAD_PAUSE = 2.0  # seconds without a write that end it

# A model is outgrown once this many rows came for each one that it was fitted on.
OUTGROWN, OUTGROWN_AT_FIXED_PACE = 0.1, 1.0


def due_streams(heads: Mapping[str, Head], now: float, workers: int) -> list[str]:
    """Those to refit now, longest waiting first."""
    stale = {name: head for name, head in heads.items() if needs_refit(head)}
    share = CPU_SHARE * min(1.0, max(workers, 1) / max(len(stale), 1))
    times = {name: _due_at(head, share) for name, head in stale.items()}
    return sorted((name for name in stale if times[name] <= now), key=times.__getitem__)


def needs_refit(head: Head) -> bool:
    return head.sequence > 0 and not head.is_fitted_through(head.revision)


def _due_at(head: Head, share: float) -> float:
    log, due = head.log, _rested_at(head, share, eager=True)
    if log.burst < LOAD_ROWS:
        return due
    after_load = max(due, log.written_at + LOAD_PAUSE)
    if log.burst >= LOAD_SHARE * log.written:
        return after_load
    return min(after_load, _rested_at(head, share, eager=False))  # it may be a feed that never ends


def _rested_at(head: Head, share: float, *, eager: bool) -> float:
    last, model = head.attempt, head.model
    if last is None or (last.revision.settings, last.revision.retractions) != (
        head.settings_version,
        head.retractions,
    ):
        return 0.0
    if last.revision.places < head.config.stated_places:
        return 0.0
    rest = max(SHORTEST_PAUSE, last.cpu_seconds * (1 / share - 1))
    if last.error:
        backoff = min(2.0 ** min(last.failures, 20), LONGEST_BACKOFF)
        return last.finished_at + max(backoff, rest if last.failures > 1 else 0.0)
    if model is None:
        return last.finished_at + min(rest, SHORTEST_PAUSE + last.cpu_seconds)
    try:
        fixed = settings_in_force(head).refit_seconds
    except InputError:  # from a later release: the refit fails, and says so
        fixed = None
    growth = (head.log.written - model.written) / max(model.rows, 1)
    if eager and growth >= (OUTGROWN if fixed is None else OUTGROWN_AT_FIXED_PACE):
        return last.finished_at
    return last.finished_at + (rest if fixed is None else fixed)
