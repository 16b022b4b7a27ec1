from dataclasses import replace

import pytest
from msgspec.structs import replace as with_fields

from lagcast.store.head import Attempt, Config, Head, Log, ModelInfo, Revision, Segments
from lagcast_service.refits.schedule import due_streams


def stream(*, new=1, burst=0.0, cpu=10.0, failures=0, settings=None):
    """Fitted at time 100 on 100,000 rows, and last written to at the same time."""
    fitted, rows = Revision(0, 0, 0, 1), 100_000
    log = Log(1 + bool(new), "steps", rows + new, rows + new, written_at=100, burst=burst)
    model = ModelInfo(1, fitted, "grid", rows, rows, 100, cpu)
    error = "failed" if failures else None
    attempt = Attempt(fitted._replace(sequence=1 + bool(error)), 100, cpu, cpu, 1, error, failures)
    return Head(Config(1, "x", settings or {}), log, Segments(), model, attempt, {})


def wait(head, others=0, workers=1):
    heads = {"s": head} | {str(number): stream() for number in range(others)}
    due = (pause for pause in range(4000) if "s" in due_streams(heads, 100.01 + pause, workers))
    return next(due, None)


@pytest.mark.parametrize(
    "head, seconds",
    [
        (stream(new=0), None),
        (stream(), 90),
        (stream(cpu=0.01), 2),
        (stream(new=20_000), 0),
        (stream(new=500_000, burst=300_000), 2),
        (stream(settings={"refit_every": "1h"}, new=20_000), 3600),
        (stream(settings={"refit_every": "1h"}, new=200_000), 0),
        (stream(settings={"refit_every": "5s"}), 5),
        (replace(stream(), model=None, attempt=None), 0),
        (replace(stream(burst=100_000), model=None, attempt=None), 2),
        (replace(stream(new=0), config=Config(1, "x", settings_version=1)), 0),
        (replace(stream(new=0), config=Config(1, "x", places_version=1, stated_places=1)), 0),
        (replace(stream(), config=Config(1, "x", places_version=1)), 90),
        (replace(stream(new=0), config=Config(1, "x", {"refit_every": "1h"}, 0, 1)), 3600),
        (stream(settings={"of_a_later_release": 1}), 90),
        (replace(stream(new=0), segments=Segments(retractions=1)), 0),
        (stream(failures=1), 2),
        (stream(failures=2), 90),
        (stream(failures=5000), 600),
    ],
)
def test_the_pause_before_the_next_refit(head, seconds):
    assert wait(head) == seconds


def test_a_heavy_feed_that_never_pauses_is_refitted_at_the_usual_pace():
    def is_due(now):
        head = stream(new=9_000_000, burst=50_000)
        return due_streams({"s": replace(head, log=with_fields(head.log, written_at=now))}, now, 1)

    assert (is_due(150), is_due(191)) == ([], ["s"])


def test_streams_share_the_allowance_and_workers_add_to_it():
    assert (wait(stream(), others=3), wait(stream(), others=3, workers=2)) == (390, 190)
