"""Files of many pieces, and the limits on a request."""

import gzip
import io
import json
import os
import threading
import tracemalloc

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lagcast import limits
from lagcast.reading import read_file, table
from lagcast.reading.formats import delimited, records
from lagcast_core.errors import InputError, LimitError
from tests.support.reading import refusal, rows, rows_of


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(table, "PIECE_CELLS", 600)
    monkeypatch.setattr(delimited, "HEAD_SIZE", 2000)
    monkeypatch.setattr(records, "PARSED_AT_ONCE", 5000)


def frame_of(count):
    return pd.DataFrame({"time": range(count), "site": 'a "b",\nc', "v": np.arange(count) / 4})


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "json": lambda frame, path: frame.to_json(path, orient="records"),
    "json.gz": lambda frame, path: frame.to_json(path, orient="records"),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_pieces_add_up_and_row_numbers_run_on(kind, tmp_path):
    frame, path, shares = frame_of(1000), tmp_path / f"a [1]*.{kind}", []
    WRITERS[kind](frame, path)
    batches = list(read_file(path, progress=shares.append))
    assert len(batches) > 2
    assert rows_of(*batches) == [(row.time, row.site, "v", row.v) for row in frame.itertuples()]
    assert (shares, shares[-1]) == (sorted(shares), 1)
    frame.loc[900, "site"] = None
    WRITERS[kind](frame, path)
    with pytest.raises(InputError, match="row 901, field 'site'"):
        list(read_file(path))


@pytest.mark.parametrize("kind", ["csv", "json", "jsonl", "parquet"])
def test_memory_does_not_grow_with_the_file(kind, tmp_path):
    def peak(count):
        WRITERS[kind](frame_of(count), path := tmp_path / f"{count}.{kind}")
        tracemalloc.start()
        try:
            assert sum(len(batch.observations) for batch in read_file(path)) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(500)  # imports
    assert peak(16_000) < 1.5 * peak(2_000) + 200_000


def test_a_row_far_down_settles_the_date_order_and_the_decimal_mark():
    csv = "date;site;v\n" + "".join(f"01/02/2024;s{at};1,234\n" for at in range(1000))
    found = rows(csv + "13/02/2024;a;0,5\n")
    assert {(row[0], row[3]) for row in found[:-1]} == {("2024-02-01T00:00:00", 1.234)}


def test_a_repeated_hour_that_spans_pieces():
    hours = ["01:00", "02:00", "02:00", "03:00"]
    csv = "time,site,v\n" + "".join(f"2024-10-27 {h},s{at},1\n" for h in hours for at in range(300))
    assert len(set(rows(csv, timezone="Europe/Berlin"))) == 1200


def test_a_variable_may_first_appear_in_a_later_piece():
    lines = [
        {"time": at, "site": "a", "x": 1, **({"z": 2} if at > 900 else {})} for at in range(999)
    ]
    assert sum(row[2] == "z" for row in rows("\n".join(map(json.dumps, lines)))) == 98


def test_the_first_letter_beyond_ascii_may_be_far_down():
    assert rows("time,site,v\n" + "1,a,1\n" * 1000 + "2,Köln,1\n")[-1][1] == "Köln"


def test_a_pipe_is_read_like_a_file(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=["time,v\n1,2\n"], daemon=True).start()
    assert rows_of(*read_file(pipe)) == [(1, "v", "value", 2)]


def saved(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def far_corner():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "time", 1
    return saved(book.save)


def tall_parquet():
    nulls = pa.nulls(limits.MAX_ROWS + 1, pa.int8())
    return saved(lambda file: pq.write_table(pa.table({"time": nulls, "v": nulls}), file))


PAST_A_LIMIT = {
    "unpacks": lambda: (
        gzip.compress(b" " * limits.MIB) * (limits.MAX_DECOMPRESSED_BYTES // limits.MIB + 1)
    ),
    "nested": lambda: '[{"time": 1, "v": 1, "x": ' + "[" * 40 + "]" * 40 + "}]",
    "levels deep": lambda: "[" * 4000,
    "columns": lambda: "time," + ",".join(map(str, range(limits.MAX_COLUMNS))) + "\n",
    "cells": far_corner,
    "rows": tall_parquet,
    "line": lambda: "time," * limits.MIB,
}


@pytest.mark.parametrize("cause", PAST_A_LIMIT)
def test_past_a_limit(cause):
    assert cause in refusal(PAST_A_LIMIT[cause](), LimitError).cause


def test_a_label_that_first_changes_far_down_tells_series_apart():
    csv = "date,shelf,v\n" + "".join(f"{day},{shelf},1\n" for shelf in "ab" for day in range(3000))
    assert len(set(rows(csv))) == 6000


def test_times_as_columns_in_many_pieces():
    cells = ",".join(map(str, range(50)))
    csv = f"town,{','.join(map(str, range(1950, 2000)))}\n"
    found = rows(csv + "".join(f"t{town},{cells}\n" for town in range(300)))
    assert found == sorted((1950 + v, f"t{t}", "value", v) for t in range(300) for v in range(50))


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("odd", [{}, {"site": 'a"},{"time":1},{'}, {"v": "2"}, {"note": {}}])
def test_a_large_array_may_turn_irregular_at_any_row(odd, indent):
    sent = [{"time": at, "site": "a", "v": 2} | (odd if at > 700 else {}) for at in range(2000)]
    expected = [(row["time"], row["site"], "v", 2) for row in sent]
    assert rows(json.dumps(sent, indent=indent)) == expected


@pytest.mark.parametrize("end", ["", ",", ",]", "]]", "] 1", ', {"time": 1'])
def test_a_large_array_that_ends_badly_is_refused(end):
    text = json.dumps([{"time": at, "site": "a", "v": 2} for at in range(2000)])
    with pytest.raises(InputError, match="not valid"):
        rows(text[:-1] + end)


def test_an_overlong_row_in_a_large_array_is_refused(monkeypatch):
    monkeypatch.undo()
    sent = [{"time": 1, "site": "a", "v": 2, "note": note} for note in ("", "x" * (5 << 20), "")]
    with pytest.raises(LimitError, match="longer than 4 MiB"):
        rows(json.dumps(sent))
