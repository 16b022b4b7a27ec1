import io
from datetime import datetime

import numpy as np
import openpyxl
import pyarrow as pa
import pytest

from lagcast.reading import read_whole
from lagcast.tables import MEDIA_TYPES, encode, encode_chunks, observations_table, time_column
from lagcast_core.errors import LimitError
from tests.api.samples import Stream, field
from tests.support.windows import ns, panel


def columns_of(content):
    sheet = openpyxl.load_workbook(io.BytesIO(content)).active
    return {header.value: cells for header, *cells in sheet.iter_cols()}


def written(**columns):
    return columns_of(encode(pa.table(columns), "xlsx"))


def test_times_are_real_dates_on_the_streams_clock():
    def column(*times):
        return time_column(np.array([*map(ns, times)]), "utc", "Europe/Berlin")

    found = written(
        days=column("2024-03-30T23:00", "2024-03-31T22:00"),
        hours=column("2024-03-31T00:00", "2024-03-31T01:00"),
        old=column("1880-06-01T12:00", "2024-03-31T01:00"),
    )
    assert [cell.value for cell in found["days"]] == [datetime(2024, 3, 31), datetime(2024, 4, 1)]
    assert [cell.value.hour for cell in found["hours"]] == [1, 3]
    assert found["days"][0].number_format == "yyyy-mm-dd"
    assert found["old"][0].value.startswith("1880-06-01")  # a workbook has no such date


def test_text_stays_text():
    ids = ["007", "1e5", "=1+1", "{=1}", "http://a.b", "2024-01-01", "<r><t>x</t></r>", "a&b "]
    cells = written(location=ids)["location"]
    assert [cell.value for cell in cells] == ids
    assert {(cell.data_type, cell.number_format, cell.hyperlink) for cell in cells} == {
        ("s", "@", None)
    }


def test_numbers_keep_their_digits_and_show_a_few():
    found = written(
        mean=[7373.123456, np.nan],
        q10=[0.04321, np.inf],
        count=[12, None],
        wape=[0.0812, 1.5],
        simple=[True, False],
    )
    assert [cells[0].value for cells in found.values()] == [7373.123456, 0.04321, 12, 0.0812, True]
    assert [found[name][1].value for name in ("mean", "q10", "count")] == [None] * 3
    formats = [cells[0].number_format for cells in found.values()]
    assert formats[:4] == ["#,##0", "#,##0.0000", "#,##0", "0.0%"]


def test_it_reads_back():
    sent = panel([ns("2024-10-26"), ns("2024-10-27T06:30")], ["007", "=1"], value=[0.25, -1e9])
    chunks = (observations_table(rows, "UTC") for rows in sent.chunks(3))
    read = read_whole(b"".join(encode_chunks(chunks, "xlsx"))).observations
    assert observations_table(read, "UTC") == observations_table(sent, "UTC")


def test_more_rows_than_a_sheet_holds_are_refused():
    with pytest.raises(LimitError, match="1,048,575 rows"):
        encode(pa.table({"value": np.zeros(1 << 20)}), "xlsx")


def test_any_table_of_the_service_comes_as_one(server, stream_name):
    stream = Stream(server, stream_name)
    stream.observe(field(30))
    for route in "/observations", "/series":
        path, accept = f"/v1/streams/{stream_name}{route}", {"Accept": MEDIA_TYPES["xlsx"]}
        answer = server.http.get(path, headers=accept)
        assert answer.headers["content-type"] == MEDIA_TYPES["xlsx"]
        locations = [cell.value for cell in columns_of(answer.content)["location"]]
        assert locations == [row["location"] for row in stream.get(route)]
