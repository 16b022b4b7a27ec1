"""Ids that are recognised give the same rows as ids that are new."""

import numpy as np
import pyarrow as pa
import pytest

from lagcast.reading import Target, read_whole
from lagcast.reading.options import DEFAULTS
from lagcast_core.errors import InputError
from lagcast_core.observations import Observations, rising_order
from lagcast_core.sorted_ids import MANY_IDS, sorted_ids


def fleet(name):
    return [f"{name}-{number}" for number in range(3 * MANY_IDS)]


def read(names, *, as_csv=False):
    source = pa.table({"time": [1] * len(names), "location": names, "value": range(len(names))})
    if as_csv:
        lines = (f"1,{name},{value}\n" for value, name in enumerate(names))
        source = "".join(["time,location,value\n", *lines]).encode()
    return read_whole(source, None, DEFAULTS, Target())


def locations(rows):
    return [rows.locations[code] for code in rows.location]


@pytest.mark.parametrize("names", [fleet("site"), list(range(3 * MANY_IDS))], ids=["text", "whole"])
def test_a_fleet_or_a_part_of_it_is_recognised_in_any_order(names):
    known = read(names).observations.trimmed().locations
    shuffled = np.random.default_rng(0).permutation(names).tolist()
    parts = [shuffled[: MANY_IDS + 1], shuffled[-MANY_IDS:]]
    batches = [read(part).observations for part in parts]
    assert read(shuffled).observations.locations is known
    assert all(batch.locations.whole is known for batch in batches)
    joined, sent = Observations.concat(batches), [str(name) for part in parts for name in part]
    assert locations(joined) == sent
    assert joined.locations == tuple(sorted(sent))


@pytest.mark.parametrize("extra", ["van-7", "another"])
def test_a_few_rows_join_a_fleets_whether_it_has_their_id_or_not(extra):
    known = read(names := fleet("van")).observations.trimmed()
    joined = Observations.concat([read([extra]).observations, known])
    assert locations(joined) == [extra, *names]
    assert (joined.locations is known.locations) == (extra in names)


def test_known_ids_may_repeat_within_a_table():
    read(names := fleet("bus")).observations.trimmed()
    for sent in names[:MANY_IDS] * 2, names * 2, names[:1] * MANY_IDS:
        table = pa.table({"time": range(len(sent)), "location": sent, "value": range(len(sent))})
        rows = read_whole(table, None, DEFAULTS, Target()).observations
        assert (locations(rows), set(rows.locations)) == (sent, set(sent))


def test_one_new_id_among_known_ones_is_kept():
    read(names := fleet("pod")).observations.trimmed()
    names[1] = "new"
    assert locations(read(names).observations) == names


def test_known_ids_are_still_tidied_remarked_on_and_refused():
    formula, twin, blank = ([*fleet("till"), odd] for odd in ("'=1", "TILL-7", " "))
    for names in formula, twin, blank:
        sorted_ids(sorted(names))
    assert locations(read(formula, as_csv=True).observations)[-1] == "=1"
    assert "look alike" in read(twin).notes[0]
    with pytest.raises(InputError, match="the id is missing"):
        read(blank)


@pytest.mark.parametrize("unit", [1, 3600 * 10**9, 2**58])
@pytest.mark.parametrize("jitter", [1, 10**6])
def test_the_rising_order_is_that_of_a_stable_sort(unit, jitter):
    random = np.random.default_rng(0)
    time = random.integers(-30, 30, 5000) * unit + random.integers(jitter, size=5000)
    series = random.integers(40, size=5000)
    assert np.array_equal(rising_order(time, series), np.lexsort((series, time)))
