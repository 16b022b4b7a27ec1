"""A write stores its rows with all that it tells, or nothing."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import pytest

from lagcast.reading import read_whole
from lagcast.reading.options import DEFAULTS
from lagcast.store import Snapshot, attributes
from lagcast.store.contents import LABELS, LAYOUTS
from lagcast.stream.settings import settings_in_force
from lagcast_core.errors import InputError
from lagcast_service.streams.serving import ServedStream

HEADER = "time,shop,item,sold,campaign\n"
FIRST = HEADER + "2024-01-01T09:00+05:30,a,x,2,radio\n2024-01-01T10:00+05:30,b,y,3,none\n"
IDS = DEFAULTS.model_copy(update={"location_column": ["shop", "item"]})
STATED = {"kind": "events", "known_ahead": ["campaign"]}


def write(stream, text, stated=None, key=None):
    return stream.write(partial(read_whole, text.encode(), None, IDS), stated, key)[0]


def everything(stream):
    head, store = stream.head(), stream.store
    documents = [store.document("s", document) for document in (LAYOUTS, LABELS)]
    return head.rows, settings_in_force(head).stated(), stream.all_places().locations, documents


def test_a_first_write_is_one_commit(store, other, monkeypatch):
    commit, commits = store.backend.commit, []
    monkeypatch.setattr(store.backend, "commit", lambda *a: commits.append(a) or commit(*a))
    write(ServedStream(store, "s"), FIRST, STATED)
    rows, settings, locations, (layouts, labels) = everything(ServedStream(other, "s"))
    assert (len(commits), rows, settings) == (1, 4, STATED | {"timezone": "+05:30"})
    assert locations["a/x"] == {"shop": "a", "item": "x"}
    assert layouts[0]["location_column"] == ["shop", "item"] and "radio" in labels["campaign"]


@pytest.mark.parametrize(
    "time, key",
    [("7", None), ("2024-01-02", "k")],
    ids=["step numbers among dates", "a key that was used"],
)
def test_a_refused_write_changes_nothing(store, time, key):
    write(stream := ServedStream(store, "s"), FIRST, STATED, "k")
    before = everything(stream), stream.head().stored
    with pytest.raises(InputError):
        write(stream, f"week,shop,item,sold,campaign\n{time},c,z,1,poster\n", key=key)
    assert (everything(stream), stream.head().stored) == before


def test_a_refused_first_write_makes_no_stream(store):
    with pytest.raises(InputError):
        write(ServedStream(store, "s"), HEADER + "soon,a,x,1,radio\n", STATED)
    with pytest.raises(InputError):
        ServedStream(store, "s").configure({"horizon": 5000})
    assert store.names() == []


def test_first_writes_that_race_are_read_by_what_the_winner_settled(store, other):
    def first(number):
        text = HEADER + f"2024-01-01T09:00+05:30,a,x{number},2,label{number}\n"
        with suppress(InputError):
            return write(ServedStream([store, other][number % 2], "s"), text, STATED)

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(first, range(6)))
    stream = ServedStream(store, "s")
    labels = store.document("s", LABELS)["campaign"]
    (rows,) = store.snapshot("s").read()
    rows = rows.take(rows.matches(variables=["campaign"]))
    told = {
        rows.locations[at]: labels[int(code)]
        for at, code in zip(rows.location, rows.value, strict=True)
    }
    assert told == {f"a/x{number}": f"label{number}" for number in range(6)}
    assert len(stream.all_places().locations) == 6


@pytest.mark.parametrize("connect", ["sqlite"], indirect=True)
def test_attributes_cost_what_the_live_locations_do(store, other, monkeypatch):
    def pods(steps, names):
        return HEADER + "".join(f"{step},{name},x,1.5,\n" for step in steps for name in names)

    writer, reader = ServedStream(store, "s"), ServedStream(other, "s")
    writer.configure({"window": 20})
    write(writer, pods([0], range(3000)))
    write(writer, pods(range(1, 99), "ab"))
    assert [*reader.view().places.locations] == ["a/x", "b/x"]
    buckets = []
    for backend in store.backend, other.backend:

        def read(name, keys, read=backend.read):
            buckets.extend(set(keys).intersection(attributes.KEYS))
            return read(name, keys)

        monkeypatch.setattr(backend, "read", read)
    write(writer, pods([98], "a"))
    buckets.clear()
    monkeypatch.delattr(Snapshot, "spans")  # which go through every series there ever was
    write(writer, pods([99], "abc"))
    assert reader.view().places.locations["c/x"] == {"shop": "c", "item": "x"}
    assert len(buckets) == 2 + 1  # of those that the writer has not seen stored, and of c
    assert len(reader.all_places().locations) == 3003
