import csv
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lagcast.reading import read_whole
from lagcast.tables import MEDIA_TYPES, encode, encode_chunks, observations_table
from lagcast_core.observations import Observations
from tests.support.windows import hours, ns, panel, series

IDS = ["007", "NA", "a/b", 'say "x", twice', "Zürich", "=1+1", "'=1", "+cmd", "-2+3", "@a", "-5"]
IDS += ["x;=1+1", "x;'=1", 'x;"=1', "x\t+1", "x\n@a", "x; -5", "\uff1d1", "a;b", "O'Neil-Smith"]


@pytest.mark.parametrize("format", ["json", "csv", "parquet"])
@pytest.mark.parametrize("timezone", ["UTC", "Europe/Berlin", "-03:30"])
def test_what_is_written_reads_back_exactly(format, timezone):
    times = [ns("2024-10-27T00:30"), ns("2024-10-27T01:30"), ns("1890-01-01") + 1]
    sent = panel(times, IDS, value=[0.1 + 0.2, -1e-300, 1e12 + 0.25])
    chunks = (observations_table(rows, timezone) for rows in sent.chunks(7))
    body = b"".join(encode_chunks(chunks, format))
    read = read_whole(body, MEDIA_TYPES[format]).observations
    assert observations_table(read, "UTC") == observations_table(sent, "UTC")


def test_times_carry_the_offset_in_force():
    rows = series(["2024-10-27T00:00", "2024-10-27T01:00"])
    table = json.loads(encode(observations_table(rows, "Europe/Berlin"), "json"))
    assert [row["time"][11:] for row in table] == ["02:00:00+02:00", "02:00:00+01:00"]


def test_no_csv_cell_is_a_formula():
    table = observations_table(panel(hours(1), IDS), "UTC").rename_columns(["=a", "b", "c", "d"])
    cells = [cell for row in csv.reader(io.StringIO(encode(table, "csv").decode())) for cell in row]
    assert [cell for cell in cells if cell[0] in "=+-@"] == ["-5"]


@pytest.mark.parametrize("separator", ",;\t")
def test_nor_is_one_where_a_spreadsheet_trims_cells_or_splits_them_otherwise(separator):
    ids = [name for name in [*IDS, " =1+1", "\t=1", "\u00a0@a"] if name != "-5"]
    text = encode(observations_table(panel(hours(1), ids), "UTC"), "csv").decode()
    cells = [cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
    assert not [cell for cell in cells if cell.strip().startswith(tuple("=+-@\uff1d"))]


def test_plain_csv_has_no_quotes():
    table = observations_table(series([3], 2.5, clock="steps"), "UTC")
    assert encode(table, "csv") == b"time,location,variable,value\n3,a,v,2.5\n"


def test_undefined_numbers_are_null_in_json():
    table = pa.table({"ratio": [np.nan, np.inf, None]})
    assert json.loads(encode(table, "json")) == [{"ratio": None}] * 3


def test_an_empty_table_keeps_its_columns():
    table = observations_table(Observations.empty(), "UTC")
    assert encode(table, "json") == b"[]"
    assert encode(table, "csv") == b"time,location,variable,value\n"
    assert pq.read_table(io.BytesIO(encode(table, "parquet"))) == table
