"""Deletion and retention reach all that was derived from the rows."""

import json
import pickle
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing, suppress
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import lagcast
from lagcast.answers.past import past as answer
from lagcast.answers.queries import AheadQuery, PastQuery, RetractQuery, SeriesQuery, query_of
from lagcast.plans.overrides import OverrideRequest
from lagcast.reading import read_whole
from lagcast.reading.options import DEFAULTS
from lagcast.store import erasing
from lagcast.store.archive import export_stream, import_stream
from lagcast.store.contents import ERASURES, LABELS, LAYOUTS, PAST
from lagcast.store.parts import decode
from lagcast.stream.planning import Planning
from lagcast_service.backends import open_store
from lagcast_service.streams.serving import ServedStream

SECRETS = b"Ada-Lovelace", b"Ada-ward", b"Ada-diet"


def pulse(name, ward, steps):
    values = np.random.default_rng(steps[0]).normal(70, 1, len(steps))
    return pd.DataFrame({"time": steps, "patient": name, "ward": ward, "pulse": values})


def write(stream, *frames):
    table = pa.table(pd.concat(frames, ignore_index=True))
    options = DEFAULTS.model_copy(update={"location_column": ["ward", "patient"]})
    stream.write(partial(read_whole, table, None, options))


def delete(stream, **query):
    return stream.retract(query_of(RetractQuery, query))


def past(stream):
    return Planning(stream).recall(stream.view(), partial(answer, query=PastQuery())).to_pandas()


def secrets_in_export(stream, path):
    """In any member, as it is stored or unpacked."""
    export_stream(stream.store.stream(stream.name), path)
    texts = []
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            texts.append(data := archive.read(name))
            if name.startswith(("past/", "plans/")):
                texts.append(json.dumps(PAST.decode_table(data).to_pydict()).encode())
            elif name.startswith(("log/", "piece/", "spans/", "ends", "new-ends")):
                texts.append(repr(decode(data).rows.locations).encode())
    return [secret for secret in SECRETS if any(secret in text for text in texts)]


@pytest.fixture
def ward(tmp_path):
    """Ada leaves at step 80. Both have past forecasts and a plan; she has an end marker."""
    with open_store(str(tmp_path / "store.db")) as store:
        stream, steps = ServedStream(store, "s"), range(100)
        stream.configure({"horizon": 5, "known_ahead": ["diet"]})
        ada = pulse("Ada-Lovelace", "Ada-ward", steps[:80]).assign(diet="Ada-diet")
        write(stream, ada, pulse("Bob", "east", steps).assign(diet="plain"))
        stream.retire(SeriesQuery(location=["Ada-ward/Ada-Lovelace"]))
        stream.refit()
        Planning(stream).publish("rounds", AheadQuery())
        for hers in {"where": "ward:Ada-ward"}, {"location": "Ada-ward/Ada-Lovelace"}:
            Planning(stream).override("rounds", OverrideRequest(**hers, add=1, note="Ada-diet"))
        assert secrets_in_export(stream, tmp_path / "before") == list(SECRETS)
        yield stream


@pytest.mark.parametrize(
    "queries",
    [
        [{"where": ["patient:Ada-Lovelace"]}],
        [{"all": True}],
        [{"to": 85}],
        [{"to": 30}, {"from": 35, "to": 90}, {"from": 31, "to": 34}],
    ],
    ids=["by id", "everything", "by time", "in stages"],
)
def test_a_person_without_rows_is_nowhere_not_even_before_the_next_refit(ward, tmp_path, queries):
    for query in queries:
        delete(ward, **query)
    assert secrets_in_export(ward, tmp_path / "after") == []
    assert (tmp_path / "store.db-wal").stat().st_size == 0
    with closing(sqlite3.connect(tmp_path / "store.db")) as connection:
        values = [value for (value,) in connection.execute("SELECT value FROM entries")]
    assert not any(secret in value for secret in SECRETS for value in values)
    if ward.head().rows:
        assert [*ward.all_places().locations] == ["east/Bob"]
        assert set(past(ward).location) == {"east/Bob"}
        assert "plain" in ward.store.document("s", LABELS)["diet"]


def test_retention_forgets_her_too_and_the_model_starts_afresh_in_time(ward, tmp_path):
    ward.configure({"retention": 60}, confirm=True)
    ward.refit()
    warm = []
    for stop in range(110, 171, 10):
        write(ward, pulse("Bob", "east", range(stop - 10, stop)).assign(diet="plain"))
        ward.refit()
        warm.append(ward.view().model.warm)
        assert past(ward).origin.min() >= stop - 1 - 60
        assert (b"Ada-Lovelace" in secrets_in_export(ward, tmp_path / "after")) == (stop <= 140)
    assert warm == [True] * 6 + [False]


def test_deleting_a_period_takes_only_the_forecasts_made_in_it(ward):
    before = past(ward)
    origin = before.origin[before.location != "east/Bob"].min()
    assert delete(ward, location=["east/Bob"], **{"from": origin, "to": origin}) == 2
    kept = before[(before.origin != origin) | (before.location != "east/Bob")]
    columns = ["origin", "time", "location", "mean"]
    assert past(ward)[columns].values.tolist() == kept[columns].values.tolist()
    assert len(kept) < len(before) and len(ward.all_places().locations) == 2


@pytest.mark.parametrize("commits", [2, 3, 4])
def test_a_deletion_that_is_cut_short_is_finished_by_the_next_refit(
    ward, tmp_path, monkeypatch, commits
):
    backend, allowed = ward.store.backend, iter(range(commits))
    commit = backend.commit
    with monkeypatch.context() as patch, suppress(StopIteration):
        patch.setattr(erasing, "REWRITE_ROWS", 1)
        patch.setattr(backend, "commit", lambda *change: (next(allowed), commit(*change))[1])
        delete(ward, where=["patient:Ada-Lovelace"])
    assert ward.store.document("s", ERASURES)
    export_stream(ward.store.stream("s"), tmp_path / "halfway")
    import_stream(ward.store.stream("copy"), tmp_path / "halfway")
    for stream in ward, ServedStream(ward.store, "copy"):
        stream.refit()
        assert secrets_in_export(stream, tmp_path / "after") == []


def test_what_the_user_stated_stays_and_a_column_that_was_a_person_goes(store):
    stream = ServedStream(store, "s")
    stream.set_places(locations={"Ada": {"floor": 2}})
    stream.write(partial(read_whole, b"time,Ada,Bob\n1,2.5,3.5\n2,3.5,4.5", None, DEFAULTS))
    assert "Ada" in str(store.document("s", LAYOUTS))
    assert delete(stream, location=["Ada"]) == 2
    assert "Ada" not in str(store.document("s", LAYOUTS))
    assert stream.all_places().locations == {"Ada": {"floor": 2}}


def test_a_pickled_forecaster_has_no_trace_of_her_and_goes_on_in_another_process(tmp_path):
    model, steps = lagcast.Forecaster(), range(40)
    both = pd.concat([pulse("Ada-Lovelace", "Ada-ward", steps), pulse("Bob", "east", steps)])
    model.observe(both, location_column=["ward", "patient"])
    model.forecast()
    model.delete_observations(where={"patient": "Ada-Lovelace"})
    model.observe(both.tail(1))
    (file := tmp_path / "model").write_bytes(
        data := pickle.dumps((model, both.tail(2).to_dict("records")))
    )
    assert not any(secret in data for secret in SECRETS)
    code = "import pickle, sys; model, rows = pickle.load(open(sys.argv[1], 'rb'))\n"
    code += "print(model.observe(rows).replaced)"
    assert subprocess.check_output([sys.executable, "-c", code, file]).strip() == b"2"
