"""The contract for rows, on every backend."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from lagcast.store import Receipt, UnknownStream, races, receipts
from lagcast_core.errors import InputError, LimitError
from tests.store.rows import listed, ramp, stored, table

pytestmark = pytest.mark.usefixtures("tiny_segments")


def test_rows_come_back_exactly_in_another_process(store, other):
    ids = ["007", "7", "NA", 'a/"b"', "é{x}", "=1+1", "nul\0"]
    values = [0.1, -1e308, 5e-324, 1 / 3, 2.0**53 + 2, 0.0, 18.0]
    times = [-(2**63) + 1, -1, 0, 1, 1_700_000_000_123_456_789, 2**63 - 2, 2**63 - 1]
    rows = sorted(zip(times, ids, reversed(ids), values, strict=True))
    for _ in range(6):  # so also after a compaction
        assert store.append("s", table(rows, "utc")).accepted == 7
        assert stored(other) == rows
    assert (other.head("s").clock, other.head("s").rows) == ("utc", 7)


def test_the_last_reading_wins_and_a_late_retry_changes_nothing(store, other):
    first = table([(1, "a", "v", 9), (1, "a", "v", 10)])
    assert store.append("s", first, key="first") == Receipt(2, 1, 0)
    assert store.append("s", table([(1, "a", "v", 14)]), key="second") == Receipt(1, 1, 0)
    assert other.append("s", first, key="first") == Receipt(2, 1, 0, repeated=True)
    assert stored(store) == [(1, "a", "v", 14)]


def test_every_event_counts_once(store):
    store.put_settings("s", {"kind": "events"}, events=True)
    trip = table([(5, "a", "v", 1)])
    for key in "abcabdefa":
        assert store.append("s", trip, key=key).replaced == 0
    assert stored(store) == [(5, "a", "v", 1)] * 6


@pytest.mark.parametrize(
    "other_rows",
    [
        [(0, "a", "v", 1), (0, "c", "w", 2)],
        [(0, "b", "v", 1), (0, "a", "w", 2)],
        [(0, "a", "w", 1), (0, "b", "v", 2)],
        [(0, "a", "v", 1), (0, "b", "w", 3)],
    ],
    ids=["another id", "swapped locations", "swapped variables", "another value"],
)
def test_a_key_cannot_be_reused_for_other_rows(store, other_rows):
    store.append("s", table(rows := [(0, "a", "v", 1), (0, "b", "w", 2)]), key="k")
    with pytest.raises(InputError, match="already used"):
        store.append("s", table(other_rows), key="k")
    assert stored(store) == rows


def test_only_the_newest_keys_are_remembered(store, monkeypatch):
    monkeypatch.setattr(receipts, "REMEMBERED_KEYS", 3)
    rows = table(ramp(0, 1))
    for key in "abcde":
        store.append("s", rows, key=key)
    assert [store.append("s", rows, key=key).repeated for key in "edcb"] == [1, 1, 1, 0]


@pytest.mark.parametrize("events", [False, True])
def test_the_same_file_loads_again_after_a_deletion_but_doubles_no_event(store, events):
    store.put_settings("s", {"events": events}, events=events)
    store.append("s", table(ramp(0, 3)), key="chunk")
    store.retract("s", stop=1)
    assert store.append("s", table(ramp(0, 3)), key="chunk").repeated == events
    assert stored(store) == ramp(1 if events else 0, 3)
    store.retract("s")
    for _ in range(2):
        store.append("s", table(ramp(0, 3)), key="chunk")
    assert stored(store) == ramp(0, 3)


def test_refused_batches_store_nothing(store):
    with pytest.raises(LimitError, match="limit of 2 series"):
        store.append("s", table([(0, name, "v", 1) for name in "abc"]), max_series=2)
    assert store.names() == []
    for time in range(9):
        store.append("s", table([(time, "a", "v", 1), (time, "b", "v", 1)]), max_series=2)
    with pytest.raises(LimitError):
        store.append("s", table([(0, "a", "w", 1)]), max_series=2)
    with pytest.raises(InputError, match="step numbers, but these are dates"):
        store.append("s", table(ramp(0, 1), "utc"))
    assert len(stored(store)) == store.head("s").rows == 18
    store.retract("s", locations=["b"])
    assert store.append("s", table([(0, "c", "v", 1)]), max_series=2).accepted == 1


def test_rows_before_the_cutoff_are_counted_and_expire(store):
    store.append("s", table(ramp(0, 100)))
    assert store.append("s", table(ramp(48, 52, "b")), cutoff=50) == Receipt(2, 0, 2)
    assert store.append("s", table(ramp(0, 2)), cutoff=50) == Receipt(0, 0, 2)
    revision = store.head("s").revision
    assert store.expire("s", 50, store.head("s")) == 50
    assert stored(store) == sorted(ramp(50, 100) + ramp(50, 52, "b"))
    assert (store.head("s").revision, store.head("s").rows) == (revision, 52)


@pytest.mark.parametrize("seed, events", [(0, False), (1, True)])
def test_random_writes_and_deletions_match_a_plain_list(store, other, events, seed):
    rng = random.Random(seed)
    store.put_settings("s", {"events": events}, events=events)
    expected = {}  # identity -> (row, sequence)
    sequence = 0
    for turn in range(120):
        writer, reader = rng.sample([store, other], 2)
        if rng.random() < 0.06:
            where = rng.choice([None, ["a"], ["b", "nowhere"]])
            start = rng.randrange(turn + 1)
            stop = start + rng.choice([3, 200])
            kept = {
                identity: (row, at)
                for identity, (row, at) in expected.items()
                if not (start <= row[0] < stop and row[1] in (where or row))
            }
            removed = writer.retract("s", locations=where, start=start, stop=stop)
            assert removed == len(expected) - len(kept)
            expected = kept
            continue
        spread = rng.choice([2, 2, 150])
        rows = [
            (turn - rng.randrange(spread), rng.choice("abc"), rng.choice("xy"), rng.random())
            for _ in range(rng.choice([1, 5, 40]))
        ]
        sequence, before = sequence + 1, len(expected)
        expected |= {(row if events else row[:3]): (row, sequence) for row in rows}
        replaced = len(rows) - (len(expected) - before)
        assert writer.append("s", table(rows)) == Receipt(len(rows), replaced, 0)

        snapshot = reader.snapshot("s")
        everything = sorted(row for row, _ in expected.values())
        assert (snapshot.head.rows, snapshot.head.sequence) == (len(expected), sequence)
        assert snapshot.extent() == (everything[0][0], everything[-1][0])
        start, seen = rng.randrange(-20, turn + 1), rng.randrange(sequence + 1)
        within = [row for row in everything if start <= row[0] < start + 9]
        assert listed(snapshot.read(start, start + 9)) == within
        assert listed(snapshot.since(seen)) == sorted(r for r, at in expected.values() if at > seen)
    chunks = list(store.snapshot("s").read())
    assert listed(chunks) == sorted(row for row, _ in expected.values())
    assert all(a.time.max() < b.time.min() for a, b in pairwise(chunks))
    assert len(chunks) > 5 and max(map(len, chunks)) < 200


@pytest.mark.parametrize("events", [False, True])
def test_a_reader_overtaken_by_compaction_misses_and_repeats_nothing(store, other, events):
    store.put_settings("s", {"events": events}, events=events)
    for start in range(0, 200, 20):
        store.append("s", table(ramp(start, start + 20)))
    reading = other.snapshot("s").read()
    chunks = [next(reading)]
    for _ in range(8):
        store.append("s", table(ramp(0, 200)))
    assert listed([*chunks, *reading]) == ramp(0, 200)


def test_a_reader_never_mixes_two_incarnations(store, other):
    store.append("s", table(ramp(0, 3)))
    snapshot = other.snapshot("s")
    store.delete("s")
    store.append("s", table(ramp(5, 8)))
    with pytest.raises(UnknownStream):
        list(snapshot.read())
    assert other.head("s").incarnation != snapshot.head.incarnation


def test_concurrent_writers_in_two_processes_lose_and_double_nothing(store, other):
    def write(number):
        rows = table(ramp(number // 2, number // 2 + 1, "shared") + ramp(0, 3, f"own{number}"))
        return [store, other][number % 2].append("s", rows, key=str(number))

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(write, [*range(100), *range(100)]))
    firsts = [answer for answer in answers if not answer.repeated]
    assert (len(firsts), sum(answer.replaced for answer in firsts)) == (100, 50)
    assert len(set(stored(store))) == store.head("s").rows == 350


def test_a_small_write_reads_no_more_as_the_stream_grows(store, other, monkeypatch):
    for start in range(0, 2000, 100):
        store.append("s", table(ramp(start, start + 100)))
    store.append("s", table(ramp(2000, 2001)))
    backend, pieces = other.stream("s").backend, []
    read = backend.read

    def counting(name, keys):
        pieces.extend(key for key in keys if key.startswith("piece/"))
        return read(name, keys)

    monkeypatch.setattr(backend, "read", counting)
    assert other.append("s", table(ramp(0, 20, "new") + ramp(1900, 1910, "new"))).replaced == 0
    assert pieces == []
    assert other.append("s", table(ramp(700, 701))).replaced == 1
    assert len(pieces) == 1


def test_a_slow_write_gets_through_a_stream_of_quick_ones(store, other, monkeypatch):
    store.create("s")
    backend, done, overtaken = other.stream("s").backend, threading.Event(), threading.Event()
    commit = backend.commit

    def slow_commit(name, expect, changes):
        if "log" in changes:  # loses unless the quick writer pauses
            overtaken.clear()
            overtaken.wait(0.2)
        return commit(name, expect, changes)

    def write_quickly():
        for time in range(2000):
            store.append("s", table(ramp(time, time + 1)))
            overtaken.set()
            if done.is_set():
                return time + 1

    monkeypatch.setattr(backend, "commit", slow_commit)
    with ThreadPoolExecutor() as pool:
        quick = pool.submit(write_quickly)
        other.append("s", table(ramp(0, 5, "slow")))
        done.set()
    assert stored(store) == sorted(ramp(0, quick.result()) + ramp(0, 5, "slow"))


def test_a_dead_writers_request_for_a_pause_runs_out(store):
    note = {races.NOTE_KEY: b'{"author": "dead", "seconds": 0.05}'}
    store.stream("s").commit(store.create("s"), [], note)
    assert store.append("s", table(ramp(0, 1))).accepted == 1
    assert store.stream("s").read([races.NOTE_KEY]) == [None]
