"""The same table in every format and layout, and as people save it, gives the same rows."""

import gzip
import io
import json
import random
import uuid
import zipfile
from datetime import date, datetime, time
from decimal import Decimal
from functools import partial

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lagcast.reading import read_file
from lagcast_core.errors import InputError
from tests.support.reading import read, read_arrow, refusal, rows, rows_of, workbook

EXPECTED = [
    ("2024-01-13T00:00:00", "007", "value", 1234.5),
    ("2024-01-13T00:00:00", "Köln", "value", -0.25),
    ("2024-01-14T06:30:00", "007", "value", 3.0),
]
LONG = pd.DataFrame(EXPECTED, columns=["time", "location", "variable", "value"])
LONG["time"] = pd.to_datetime(LONG["time"])
LAYOUTS = {
    "long": LONG,
    "wide": LONG.drop(columns="variable"),
    "by location": LONG.pivot(index="time", columns="location", values="value").reset_index(),
}
CLEAN = (
    "time,location,value\n2024-01-13 00:00,007,1234.5\n"
    "2024-01-13 00:00,Köln,-0.25\n2024-01-14 06:30,007,3\n"
)


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def undated_xlsx(frame):
    """The same bytes at any time, so that seeded damage is the same too."""
    dated = zipfile.ZipFile(io.BytesIO(written(lambda file: frame.to_excel(file, index=False))))
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(set(dated.namelist()) - {"docProps/core.xml"}):
            archive.writestr(zipfile.ZipInfo(name), dated.read(name), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


FORMATS = {
    "csv": lambda frame: frame.to_csv(index=False).encode(),
    "tsv": lambda frame: frame.to_csv(index=False, sep="\t").encode(),
    "json": lambda frame: frame.to_json(orient="records", date_format="iso", indent=1).encode(),
    "jsonl": lambda frame: frame.to_json(orient="records", date_format="iso", lines=True).encode(),
    "parquet": lambda frame: frame.to_parquet(index=False),
    "xlsx": undated_xlsx,
}


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kind", FORMATS)
def test_each_format_and_layout_as_body_and_as_file(kind, layout, packed, tmp_path):
    content = FORMATS[kind](LAYOUTS[layout])
    content = gzip.compress(content) if packed else content
    path = tmp_path / f"table.{kind}{'.gz' * packed}"
    path.write_bytes(content)
    assert rows(content, content_type="application/x-www-form-urlencoded") == EXPECTED
    assert rows_of(*read_file(path)) == EXPECTED


SEMICOLONS = CLEAN.replace(",", ";")
SAVED_AS = {
    "semicolons": SEMICOLONS,
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "money": CLEAN.replace("1234.5", '"$1,234.50"').replace("-0.25", "($0.25)"),
    "typographic minus": CLEAN.replace("-0.25", "\u22120.25"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 with no mark": CLEAN.encode("utf-16-le"),
    "big-endian with no mark": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ö", "o\u0308"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "title": f"Air quality, 2024\n\n{CLEAN}",
    "padded title": f"Air quality,,\n,,\n{CLEAN}",
    "export details": f"Date:,2024-02-01,\nTime,12:00\n# by hand\n{CLEAN}",
    "units": CLEAN.replace("value\n", "value\nUTC,,kWh\n"),
    "footnotes": f"{CLEAN}\nSource: the city\n* provisional,,\n",
    "two files joined": CLEAN.replace("2024-01-14", "time,location,value\n2024-01-14"),
    "separator line": f"sep=;\n{SEMICOLONS}",
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": "\n".join('"' + line.replace(",", '", "') + '"' for line in CLEAN.splitlines()),
    "names": CLEAN.replace("time,location,value", "TIMESTAMP,Station ID,Value"),
    "nixtla": CLEAN.replace("time,location,value", "ds,unique_id,y"),
    "index": LAYOUTS["wide"].to_csv(),
    "unnamed time": LAYOUTS["by location"].set_index("time").rename_axis(None).to_csv(),
    "gaps": CLEAN + "".join(f"2024-01-15,007,{na}\n" for na in ["NA", "n/a", "#N/A", "-", "NaN"]),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_csv_file_as_people_save_it(way):
    assert rows(SAVED_AS[way]) == EXPECTED


@pytest.mark.parametrize("name", ["\u22125", "Ã", "谎吨", "°C", "👩\u200d🔬"])
def test_utf_8_is_never_taken_for_another_encoding(name):
    assert rows(f"time,location,v\n1,{name},1\n")[0][1] == name


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Москва", "cp1251"),
        ("さいたま", "cp932"),
        ("東京", "cp932"),
        ("서울", "cp949"),
        ("Tromsø", "cp1252"),
    ],
)
def test_names_keep_their_letters(name, encoding):
    assert rows(f"time,location,v\n1,{name},1\n".encode(encoding))[0][1] == name


def test_a_stream_keeps_to_its_encoding():
    body = "time,location,v\n1,Łódź,1\n"
    schemas = [read(body.encode("cp1250"), encoding="cp1250").schema]
    for encoding in "cp1250", "utf-8":
        assert rows(body.encode(encoding), schemas=schemas)[0][1] == "Łódź"


def test_an_encoding_can_be_stated_and_a_guess_is_reported():
    body = "time,location,v\n1,Москва,1\n".encode("cp1251")
    assert rows(body, encoding="cp1251")[0][1] == "Москва"
    assert "Windows-1252" in read(CLEAN.encode("cp1252")).notes[0]
    assert refusal(body, encoding="rot13").field == "encoding"


@pytest.mark.parametrize(
    ("content", "row", "cause"),
    [
        (CLEAN + "2024-01-15,007,1,2\n", 4, "4 of 3 fields"),
        (CLEAN + "\n2024-01-15,0", 5, "2 of 3 fields"),
        ('time,v,note\n1,1,"open\n2,2,b\n3,3,c\n', 1, "never closed"),
        (CLEAN.split("\n", 1)[1], None, "no row of column names"),
        ("time,v,time,w\n1,2,3,4\n", None, "side by side"),
        ("", None, "empty"),
        (f"```csv\n{CLEAN}```", None, "Markdown fence"),
        ('// rows\n[{"time": 1, "value": 1}]', None, "a comment"),
        ("hello", None, "not a table"),
        ('[{"time": 1, "value": 1}]'.encode("utf-16"), None, "UTF-8"),
        ('{"data": [{"time": 1, "value": 1}]}', 1, "outermost array"),
        ('[{"time": 1, "value": 1}, 5]', 2, "a row is an object"),
        ('[{"time": 1, "value": 1}', None, "not valid"),
        ('{"time": 1, "value": 1}\n{"time": 2,\n', 2, "not valid"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], None, "gzip"),
        (b"PAR1\0 and no more", None, "Parquet"),
        (b"PK\3\4 and no more", None, "workbook"),
        (b"\xd0\xcf\x11\xe0", None, "xls"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(content, row, cause):
    error = refusal(content)
    assert (error.row, cause in error.cause) == (row, True), error


def test_a_single_json_object_is_a_row():
    assert rows(json.dumps({"time": 1, "site": "a", "y": 2}, indent=2)) == [(1, "a", "value", 2)]


def test_a_workbook_with_a_title_notes_and_typed_cells():
    table = [
        ["Sales"],
        [],
        ["Date", "Time", "Store", "Sales"],
        [date(2024, 1, 2), time(9, 30), 7, 1.234],
        [],
        [datetime(2024, 1, 3), time(9, 30), "007", "1.5"],
    ]
    expected = [
        ("2024-01-02T09:30:00", "7", "Sales", 1.234),
        ("2024-01-03T09:30:00", "007", "Sales", 1.5),
    ]
    assert rows(workbook(Notes=[["Read me"]], Data=table)) == expected
    two = workbook(North=table, South=table[:4])
    assert "--sheet" in refusal(two).cause
    assert rows(two, sheet="South") == expected[:1]


def test_arrow_types_from_frames():
    frame = pl.DataFrame(
        {
            "date": [date(2024, 1, 1), date(2024, 1, 2)],
            "site": pl.Series(["a", "b"], dtype=pl.Categorical),
            "price": [Decimal("1.10"), None],
            "count": pl.Series([1, 2], dtype=pl.UInt8),
            "tags": [["x"], []],
        }
    )
    expected = [
        ("2024-01-01T00:00:00", "a", "count", 1),
        ("2024-01-01T00:00:00", "a", "price", 1.1),
        ("2024-01-02T00:00:00", "b", "count", 2),
    ]
    for batch in read_arrow(pa.table(frame)), read(written(frame.write_parquet)):
        assert (rows_of(batch), batch.unused_columns) == (expected, ("tags",))


def test_parquet_ids_may_be_uuids_or_bytes():
    name = uuid.UUID(int=7)
    for ids, text in (pa.array([name.bytes], pa.uuid()), str(name)), (pa.array([b"a"]), "a"):
        table = pa.table({"time": [1], "device": ids, "v": [2]})
        assert rows(written(partial(pq.write_table, table))) == [(1, text, "v", 2)]


def test_parquet_keeps_values_and_nanoseconds_exactly():
    table = pa.table({"time": pa.array([1_700_000_000_123_456_789], "timestamp[ns]"), "v": [0.1]})
    found = read(written(lambda file: pq.write_table(table, file))).observations
    assert (found.time[0], found.value[0]) == (1_700_000_000_123_456_789, 0.1)


@pytest.mark.parametrize("kind", FORMATS)
def test_damage_gives_rows_or_an_input_error_and_nothing_else(kind):
    content, chance, refused = FORMATS[kind](LONG), random.Random(0), 0
    for _ in range(150):
        damaged = bytearray(content)
        for _ in range(chance.randint(1, 3)):
            damaged[chance.randrange(len(damaged))] = chance.choice(b'\0\1\xff\n",-.:0189e{}[] ')
        try:
            read(bytes(damaged))
        except InputError:
            refused += 1
    assert refused > 10


def test_any_wrong_byte_in_a_workbooks_directory_gives_the_rows_or_an_input_error():
    content, refused = FORMATS["xlsx"](LONG), 0
    for position in range(content.rindex(b"PK\1\2"), len(content)):
        for byte in b"\x0ee\xff":
            try:
                found = rows(content[:position] + bytes([byte]) + content[position + 1 :])
            except InputError:
                refused += 1
            else:
                assert found == EXPECTED
    assert refused > 10
