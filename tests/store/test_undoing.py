"""After an undo, a stream holds what it would have held had the upload never come."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

from lagcast import limits
from lagcast.store import Store, compaction, undoing, uploads
from lagcast.store.archive import export_stream, import_stream
from lagcast.store.parts import Selection
from lagcast.store.uploads import Sending
from lagcast_core.errors import Conflict, NotFound
from lagcast_core.observations import Observations


def rows_of(triples):
    time, location, value = np.array(triples).T
    codes = location.astype(np.int32)
    return Observations("steps", time, codes, 0 * codes, value * 1.0, tuple("abcd"), ("v",))


def held(store, name="s"):
    found = [
        (time, rows.locations[location], value)
        for rows in store.snapshot(name).read()
        for time, location, value in zip(rows.time, rows.location, rows.value, strict=True)
    ]
    assert store.head(name).rows == len(found)
    assert store.snapshot(name).ids()[0] == {location for _, location, _ in found}
    return sorted(found)


def replayed(history, events):
    """Each entry is a selection whose rows go, and then the rows that come."""
    rows = []
    for going, new in history:
        if going:
            rows = [r for r in rows if not (r[1] in going.locations and going.overlaps(r[0], r[0]))]
        for time, location, value in new:
            rows = [r for r in rows if events or r[:2] != (time, "abcd"[location])]
            rows.append((time, "abcd"[location], value))
    return sorted(rows)


@pytest.mark.parametrize("events", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_any_upload_can_be_undone_in_any_order(store, monkeypatch, events, seed):
    monkeypatch.setattr(compaction, "SEGMENT_ROWS", 8)
    monkeypatch.setattr(compaction, "LOG_BATCHES", 3)
    monkeypatch.setattr(undoing, "REWRITE_ROWS", 12)
    random, history, undone = np.random.default_rng(seed), {}, 0
    store.put_settings("s", {}, events=events)
    for turn in range(60):
        start, choice = int(random.integers(40)), random.random()
        period = Selection(tuple("abcd"[: random.integers(1, 5)]), None, start, start + 12)
        listed = uploads.listed(store.stream("s"), store.head("s"))
        if choice < 0.35 and listed:
            with suppress(Conflict):
                undoing.undo(store.stream("s"), number := random.choice([u.id for u in listed]))
                history, undone = {k: v for k, v in history.items() if k != number}, undone + 1
        elif choice < 0.42:
            store.retract("s", **vars(period))
            history[-turn] = period, []
        else:
            places = random.integers(len(period.locations), size=14)
            new = [
                *zip(
                    start + random.integers(12, size=14),
                    places,
                    100 * turn + np.arange(14),
                    strict=True,
                )
            ]
            going = period if choice < 0.55 else None
            history[store.append("s", rows_of(new), sending=Sending(replacing=going)).upload] = (
                going,
                new,
            )
        assert held(store) == replayed(history.values(), events), turn
    assert undone > 5


def test_writes_that_share_a_commit_are_undone_one_by_one(store):
    def write(value):
        return store.append("s", rows_of([(0, 0, value)]), sending=Sending()).upload, value

    with ThreadPoolExecutor(8) as pool:
        *earlier, (newest, _) = sorted(pool.map(write, range(16)))
    for number, value in reversed(earlier):
        undoing.undo(store.stream("s"), newest)
        assert held(store) == [(0, "a", value)]
        newest = number


def test_an_interrupted_undo_is_finished_by_the_same_request(store, monkeypatch):
    monkeypatch.setattr(compaction, "SEGMENT_ROWS", 4)
    monkeypatch.setattr(undoing, "REWRITE_ROWS", 1)
    store.put_settings("s", {}, events=True)
    store.append("s", rows_of([(time, 0, 1) for time in range(20)]))
    before, sending = held(store), Sending(replacing=Selection(start=0, stop=20))
    upload = store.append(
        "s", rows_of([(time, 1, 2) for time in range(20)]), sending=sending
    ).upload
    assert not undoing._commit_some(store.stream("s"), store.head("s"), upload, undoing.Undone())
    undoing.undo(Store(store.backend).stream("s"), upload)
    assert held(store) == before


def test_files_outlast_a_feed_and_nothing_is_kept_of_those_that_leave(store, monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "MAX_UPLOADS", 3)
    store.append("s", rows_of([(0, 0, 1), (1, 0, 1)]))
    file = store.append("s", rows_of([(0, 0, 2)]), sending=Sending("week.csv")).upload
    first = store.append("s", rows_of([(1, 0, 2)]), sending=Sending()).upload
    (key,) = uploads.displaced_keys(uploads.listed(store.stream("s"), store.head("s"))[1:])
    for value in range(3, 7):
        store.append("s", rows_of([(1, 0, value)]), sending=Sending())
    assert store.stream("s").read([key]) == [None]
    with pytest.raises(NotFound, match="no longer of the newest"):
        undoing.undo(store.stream("s"), first)
    name = "s"
    if not store.backend.holds_objects:
        export_stream(store.stream("s"), tmp_path / "export")
        import_stream(store.stream(name := "copy"), tmp_path / "export")
    undoing.undo(store.stream(name), file)
    assert held(store, name) == [(0, "a", 1), (1, "a", 6)]
