"""Which column is what, ids, values, and the refusal of a bad row."""

import json

import pytest

from lagcast.reading import Target
from lagcast.reading.live_feed import read_live_feed
from tests.support.reading import read, refusal, rows, rows_of

GOOD = {"time": "2024-01-01T00:00:00Z", "location": "a", "variable": "x", "value": 1.5}


@pytest.mark.parametrize(
    ("field", "cell", "cause"),
    [
        ("time", None, "missing"),
        ("time", "", "missing"),
        ("time", "soon", "'soon' is not a time"),
        ("time", "2024-02-30", "not a time"),
        ("time", "2024-01-01T25:00", "no such time of day"),
        ("time", "9999-12-31", "between the years"),
        ("time", "2024-01-01 10:00 CST", "abbreviation"),
        ("time", 5, "not a time"),
        ("time", True, "not a time"),
        ("location", None, "missing"),
        ("location", "", "missing"),
        ("location", ["a"], "a list or an object"),
        ("location", "a" * 257, "limit is 256"),
        ("location", "a\0", "NUL"),
        ("value", "high", "'high' is not a number"),
        ("value", True, "not a number"),
        ("value", {"a": 1}, "a list or an object"),
        ("value", float("inf"), "infinite"),
        ("value", "-Infinity", "infinite"),
        ("value", 10**400, "infinite"),
    ],
)
def test_a_bad_row_is_named_with_its_field_and_cause(field, cell, cause):
    error = refusal([GOOD, GOOD, GOOD | {field: cell}])
    assert (error.row, error.field, cause in error.cause) == (3, field, True), error
    if cell != 5:
        alone = refusal([GOOD | {field: cell}])
        assert (alone.row, alone.field) == (1, field)


def test_a_row_without_a_key_that_the_others_have():
    error = refusal([GOOD, {"time": GOOD["time"], "value": 1}])
    assert (error.row, error.field) == (2, "location")
    assert rows([GOOD, {"time": GOOD["time"], "location": "a", "value": 1}])[0][2] == "value"


def test_a_number_too_large_for_a_float_is_infinite():
    assert "infinite" in refusal(json.dumps([GOOD]).replace("1.5", "1e999")).cause


def test_null_empty_and_nan_mean_not_observed():
    assert rows([GOOD | {"value": cell} for cell in (None, "", float("nan"))]) == rows([]) == []
    found = read([GOOD, GOOD | {"location": "b", "value": None}]).observations
    assert found.locations == ("a",)


@pytest.mark.parametrize(
    "time",
    [
        "2024-07-01T00:00:00.5Z",
        "2024-07-01T00:00+02:00",
        "2024-07-01 12:00",
        "13/07/2024",
        5,
        1_704_067_200_000,
    ],
)
def test_the_short_cut_for_live_feeds_agrees_with_the_general_reader(time):
    table = [GOOD | {"time": time}, {"time": time, "location": "007", "value": 2**60 + 1}]
    quick = read_live_feed(json.dumps(table).encode(), Target("Europe/Berlin"))
    general = read(table, timezone="Europe/Berlin", time_column=["time"])
    assert (rows_of(quick), quick.zone) == (rows_of(general), general.zone)


def test_ids_are_text():
    ids = ["007", "07", "7", "NA", "1.10", "null"]
    csv = "time,location,v\n" + "".join(f"1,{name},1\n" for name in ids)
    assert [row[1] for row in rows(csv)] == sorted(ids)
    assert {row[1] for row in rows([GOOD | {"location": name} for name in (7, 7.0, "7")])} == {"7"}
    assert rows([GOOD | {"location": " a "}])[0][1] == " a "


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("ds,y\n1,2", [("all", "value", 2)]),
        ("time,variable,value\n1,x,2", [("all", "x", 2)]),
        ("time,variable,a,b\n1,x,2,3", [("a", "x", 2), ("b", "x", 3)]),
        ("time,site,metric,reading\n1,a,x,2", [("a", "x", 2)]),
        ("time,sensor,x,y\n1,a,2,3", [("a", "x", 2), ("a", "y", 3)]),
        ("ds,unique_id,y,price\n1,a,2,3", [("a", "price", 3), ("a", "value", 2)]),
        ("time,city,temp\n1,Rome,2", [("Rome", "temp", 2)]),
        ("time,city,country\n1,2,3", [("city", "value", 2), ("country", "value", 3)]),
        ("id,time,station,reading_id,temp\n9,1,a,8,2", [("a", "temp", 2)]),
        ("time,station_id,station_name,temp\n1,4,Rome,2", [("4", "temp", 2)]),
        ("time,station,NO\n1,a,2", [("a", "NO", 2)]),
        ("time,DE,ID,NO\n1,2,3,4", [("DE", "value", 2), ("ID", "value", 3), ("NO", "value", 4)]),
        ("time,y,z\n1,2,3", [("y", "value", 2), ("z", "value", 3)]),
        ("time,lat,lon,temp\n1,50.5,7,2", [("50.5/7", "temp", 2)]),
    ],
)
def test_layouts_and_usual_names(table, expected):
    assert [row[1:] for row in rows(table)] == expected


def test_options_name_the_other_columns():
    table = "When,Where,What,Amount,Other\n1,a,x,2,3\n"
    options = {"location_column": ["where"], "variable_column": "What", "value_column": ["Amount"]}
    batch = read(table, time_column=["When"], **options)
    assert (rows_of(batch), batch.unused_columns) == ([(1, "a", "x", 2)], ("Other",))
    assert "--time-column" in refusal(table).cause
    assert "no column is named 'Then'" in refusal(table, time_column=["Then"]).cause
    absent = refusal(table, time_column=["When"], value_column=["Amuont"])
    assert "no column is named 'Amuont'" in absent.cause


@pytest.mark.parametrize("twin", ["KÖLN", "Köln ", "Ko\u0308ln"])
def test_ids_that_look_alike_are_reported(twin):
    batch = read([GOOD | {"location": name} for name in ("Köln", twin)])
    assert (len(batch.observations.locations), "look alike" in batch.notes[0]) == (2, True)


def test_unused_text_is_reported():
    batch = read("time,station,temp,wind,note\n1,a,2,NW,\n2,a,3,N,checked\n")
    assert (batch.unused_columns, batch.observations.variables) == (("wind", "note"), ("temp",))


def test_a_text_column_that_tells_rows_apart_is_not_passed_over():
    table = "time,branch,sales\n1,a,2\n1,b,3\n2,a,4\n2,b,5\n"
    assert [row[1] for row in rows(table)] == ["a", "b"] * 2
    assert len(rows(table, location_column=["branch"])) == 4


def test_several_id_columns_make_the_location_and_stay_as_attributes():
    batch = read("date,product,shop,sales\n1,b/c,a,2\n1,c,a/b,3\n1,007,a,4\n")
    assert batch.attributes == {
        "a/b\\/c": {"shop": "a", "product": "b/c"},
        "a\\/b/c": {"shop": "a/b", "product": "c"},
        "a/007": {"shop": "a", "product": "007"},
    }
    assert set(batch.observations.locations) == set(batch.attributes)


def test_coordinates_beside_the_readings_are_attributes():
    batch = read("time,station,lat,lon,temp\n1,a,50.5,7,2\n")
    assert batch.attributes == {"a": {"latitude": 50.5, "longitude": 7}}
    assert batch.observations.variables == ("temp",)


def test_an_event_without_a_value_counts_one():
    trips = "time,station,trip_id,rider\n1,a,901,member\n1,a,902,guest\n"
    assert rows(trips, events=True) == [(1, "a", "value", 1)] * 2
    assert "events" in refusal(trips).cause
    assert rows("time\n1\n", events=True) == [(1, "all", "value", 1)]
    assert rows("time,lat,lon\n1,50,7\n", events=True) == [(1, "all", "value", 1)]
    sales = [GOOD | {"value": 3}, GOOD | {"value": None}]
    assert [row[2:] for row in rows(sales, events=True)] == [("x", 1), ("x", 3)]
    fares = "time,station,start_lat,fare\n1,a,40.7,9.5\n"
    assert rows(fares, events=True) == [(1, "a", "fare", 9.5), (1, "a", "value", 1)]
    assert rows("time,shop,Units sold\n1,a,3\n", events=True) == [(1, "a", "Units sold", 3)]
    assert rows(fares, events=True, count_rows=True) == [(1, "a", "value", 1)]


def values(table, **options):
    return [row[3] for row in rows(table, **options)]


@pytest.mark.parametrize(
    "table",
    [
        'time,v\n1,"1,234"\n2,987\n',
        "time;v\n1;1,234\n2;2,345\n",
        "time;v\n1;1.234\n2;987\n",
        "time;v\n13.01.2024;1.234\n14.01.2024;2.345\n",
    ],
)
def test_an_ambiguous_mark_is_asked_about(table):
    error = refusal(table)
    assert (error.row, error.field, "--decimal" in error.cause) == (1, "v", True)
    assert {values(table, decimal=mark)[0] for mark in ".,"} == {1.234, 1234}


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("time,v\n1,1.234\n2,987\n", [1.234, 987]),
        ("time;v\n1;1,234\n2;0,5\n", [1.234, 0.5]),
        ("time;v\n1;1,234\n2;1,234,567\n", [1234, 1234567]),
        ("time;a;b\n1;1.234;0,5\n", [1234, 0.5]),
        ('time,a,b\n1,1.234,"0,5"\n', [1234, 0.5]),
        ('time,a,b\n1,"1,234",0.5\n', [1234, 0.5]),
        ("time;a;b\n1;52.5;0,5\n", [52.5, 0.5]),
    ],
)
def test_other_cells_settle_the_mark(table, expected):
    assert values(table) == expected


def test_one_column_has_one_decimal_mark():
    assert refusal("time;v\n1;1.5\n2;2.5\n3;3,5\n").row == 3


def test_a_cell_too_large_for_a_float_is_named():
    assert "infinite" in refusal("time,v\n1,2\n2,1e400\n").cause
