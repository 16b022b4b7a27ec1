"""The contract for streams, settings, places and models, on every backend."""

from contextlib import suppress

import numpy as np
import pytest

from lagcast.store import UnreadableStore, WouldDiscard, ends
from lagcast.store.contents import LAYOUTS, PLACES
from lagcast.store.models import pack, unpack
from tests.store.rows import listed, ramp, stored, table

pytestmark = pytest.mark.usefixtures("tiny_segments")


def publish(store, head, weight):
    model = pack({"model": {"a/b": np.array([weight])}})
    return store.publish("s", head, model, "1", (0.5, 0.5))


def served(store):
    info, data = store.model("s")
    return info.version, unpack(data)["model"]["a/b"].item()


def test_streams_are_listed_and_deleted(store, other):
    names = [f"stream-{number}" for number in range(9)]
    heads = {name: store.create(name) for name in names}
    assert other.heads() == heads
    assert other.create(names[0]) == heads[names[0]]
    assert (other.delete(names[0]), other.delete(names[0])) == (True, False)
    assert (store.names(), store.head(names[0])) == (names[1:], None)


def test_discarding_a_model_makes_a_refit_due_and_spares_a_newer_one(store, other):
    store.append("s", table([(0, "a", "v", 1.0)]))
    publish(store, store.head("s"), 1.0)
    first = store.head("s").model
    other.discard_model("s", first)
    assert store.model("s") is None
    assert publish(store, store.head("s"), 2.0)
    other.discard_model("s", first)
    assert served(store) == (2, 2.0)


def test_settings_rise_in_version_only_with_a_change(store, other):
    for _ in range(2):
        store.put_settings("s", {"horizon": 3})
    assert (other.head("s").settings, other.head("s").settings_version) == ({"horizon": 3}, 1)


def test_documents_change_together_or_not_at_all(store, other):
    def edit(change, edges, refuse=False):
        change.put(PLACES, {"edges": edges})
        change.put(LAYOUTS, [{"time_column": edges[0][:1]}])
        if refuse:
            raise ValueError

    with pytest.raises(ValueError):
        store.change("s", lambda change: edit(change, [["a", "b", 1]], True), create=True)
    assert store.names() == []
    for name in "cd":
        store.change("s", lambda change, name=name: edit(change, [[name, "b", 1]]), create=True)
        assert other.document("s", PLACES) == {"edges": [[name, "b", 1]]}
        assert other.document("s", LAYOUTS) == [{"time_column": [name]}]


def test_a_retention_that_discards_rows_needs_confirming(store):
    store.append("s", table(ramp(0, 10)))
    store.put_settings("s", {"retention": 50}, cutoff=-40)
    with pytest.raises(WouldDiscard, match="delete 4 older"):
        store.put_settings("s", {"retention": 5}, cutoff=4)
    assert (stored(store), store.head("s").settings) == (ramp(0, 10), {"retention": 50})
    store.put_settings("s", {"retention": 5}, cutoff=4, confirm=True)
    assert stored(store) == ramp(4, 10)


def test_events_become_readings_only_when_confirmed(store):
    store.put_settings("s", {"kind": "events"}, events=True)
    store.append("s", table([(1, "a", "v", 1), (1, "a", "v", 2), (2, "a", "v", 3)]))
    with pytest.raises(WouldDiscard, match="delete 1 events"):
        store.put_settings("s", {})
    assert store.put_settings("s", {}, confirm=True).rows == 2
    assert stored(store) == [(1, "a", "v", 2), (2, "a", "v", 3)]


def test_replaced_readings_do_not_come_back_as_events(store):
    for value in range(10):
        store.append("s", table([(1, "a", "v", value)]))
    assert store.put_settings("s", {"kind": "events"}, events=True).rows == 1
    assert stored(store) == [(1, "a", "v", 9)]


def test_an_older_model_never_replaces_a_newer_one(store, other):
    store.append("s", table(ramp(0, 5)))
    older = store.head("s")
    store.append("s", table(ramp(5, 6)))
    newer = store.head("s")
    store.append("s", table(ramp(6, 7)))
    assert publish(store, newer, 2.0)
    assert not publish(other, older, 1.0)
    assert not publish(other, newer, 3.0)
    assert not other.record_failure("s", older, "late", (1, 1))
    assert served(other) == (1, 2.0)


@pytest.mark.parametrize(
    "change",
    [
        lambda store: store.put_settings("s", {"step": 2}),
        lambda store: store.retract("s", stop=1),
        lambda store: store.delete("s") and store.append("s", table(ramp(0, 5))),
    ],
    ids=["settings", "retraction", "incarnation"],
)
def test_a_model_of_data_that_has_since_changed_is_not_published(store, change):
    store.append("s", table(ramp(0, 5)))
    fitted = store.head("s")
    change(store)
    assert not publish(store, fitted, 1.0)
    assert store.model("s") is None


def test_a_failed_refit_leaves_the_old_model_serving(store):
    store.append("s", table(ramp(0, 5)))
    publish(store, store.head("s"), 1.0)
    store.append("s", table(ramp(5, 6)))
    for _ in range(2):
        store.record_failure("s", store.head("s"), "not finite", (1, 1))
    attempt = store.head("s").attempt
    assert (attempt.error, attempt.failures, served(store)) == ("not finite", 2, (1, 1.0))
    assert publish(store, store.head("s"), 2.0)
    assert (store.head("s").attempt.error, served(store)) == (None, (2, 2.0))


def test_a_later_format_is_refused_not_misread(store):
    head = store.create("s")
    store.stream("s").commit(head, [], {"config": b'{"format": 99, "incarnation": "x"}'})
    with pytest.raises(UnreadableStore, match="upgrade"):
        store.head("s")


def test_a_missing_part_is_reported_not_skipped(store, other):
    store.append("s", table(ramp(0, 5)))
    head = store.head("s")
    store.stream("s").commit(head, [], dict.fromkeys(head.log_keys()))
    with pytest.raises(UnreadableStore, match="damaged"):
        stored(other)


def test_rows_do_not_expire_under_a_retention_that_has_since_been_lifted(store):
    store.append("s", table(ramp(0, 5)))
    basis = store.put_settings("s", {"retention": 1})
    store.put_settings("s", {})
    assert (store.expire("s", 3, basis), stored(store)) == (0, ramp(0, 5))


def test_settings_can_be_replaced_on_condition(store):
    assert store.put_settings("s", {"step": 1}, if_version=0).settings_version == 1
    assert store.put_settings("s", {"step": 2}, if_version=0) is None
    assert store.head("s").settings == {"step": 1}


@pytest.mark.parametrize("fate", ["overtaken", "killed", "stale"])
def test_a_model_in_parts_is_served_whole_and_leaves_none_behind(store, other, monkeypatch, fate):
    store.append("s", table(ramp(0, 5)))
    publish(other, older := store.head("s"), 1.0)
    store.append("s", table(ramp(5, 6)))
    backend, parts = store.stream("s").backend, [*store.head("s").model.parts]
    commit = backend.commit

    def troubled(name, expect, changes):
        parts.extend(changes.keys() - {"model/staged"})
        if len(parts) == 2 * len(other.head("s").model.parts):  # it is about to write its last
            monkeypatch.setattr(backend, "commit", commit)
            assert served(other) == (1, 1.0)
            if fate == "killed":
                raise KeyboardInterrupt
            if fate == "overtaken":
                assert publish(other, other.head("s"), 2.0)
        return commit(name, expect, changes)

    monkeypatch.setattr(backend, "commit", troubled)
    with suppress(KeyboardInterrupt):
        assert not publish(store, older if fate == "stale" else store.head("s"), 3.0)
    assert publish(other, other.head("s"), 2.0) != (fate == "overtaken")
    assert served(store) == (2, 2.0)
    assert len(parts) >= 4
    assert not any(store.stream("s").read([*parts, "model/staged"]))


def test_each_series_keeps_its_newest_end_marker_as_they_pile_up(store, other, monkeypatch):
    monkeypatch.setattr(ends, "MOST_NEW", 2)
    store.create("s")
    for time, location in enumerate("abacdbe"):
        store.mark_ends("s", table([(time, location, "v", 0)]))
    newest = {location: time for time, location, *_ in listed(other.snapshot("s").ends())}
    assert newest == {"a": 2, "b": 5, "c": 3, "d": 4, "e": 6}
