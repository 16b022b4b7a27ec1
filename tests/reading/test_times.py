import pandas as pd
import pyarrow as pa
import pytest

from lagcast.reading import read_time
from tests.support.reading import read, read_arrow, refusal, rows, rows_of

BERLIN = {"timezone": "Europe/Berlin"}


def table(*times):
    return [{"time": time, "location": "a", "value": at} for at, time in enumerate(times)]


def times(*cells, **options):
    """In the order sent."""
    return [row[0] for row in sorted(rows(table(*cells), **options), key=lambda row: row[3])]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31T14:30:00Z", "2024-01-31 14:30", "2024-01-31t14:30:00.000z"),
        *("2024-01-31T20:00:00+05:30", "2024-01-31T09:30:00-0500", "2024-01-31 15:30:00+01"),
        *("2024-01-31 14:30:00 UTC", "2024-01-31 15:30:00 GMT+1", "2024/1/31 14:30"),
        *("31/01/2024 14:30", "1/31/2024 2:30 PM", "1/31/24 2:30\u202fpm", "31.01.2024, 14:30"),
        *("31 Jan 2024 14:30", "January 31st, 2024 at 2:30 p.m.", "31-Jan-24 14:30"),
        *("Wed, 31 Jan 2024 14:30:00 GMT", "2024年1月31日 14:30", "20240131T143000Z"),
        *(202401311430, "20240131143000", 1706711400, 1706711400.0, "1706711400"),
        *(1706711400_000, 1706711400_000_000, 1706711400_000_000_000, "1.7067114e9"),
    ],
)
def test_spellings_of_one_time(cell):
    assert times(cell) == ["2024-01-31T14:30:00"]


@pytest.mark.parametrize(
    "cell",
    ["2024-04", "4/2024", "Apr 2024", "2024-Q2", "Q2 2024", "2024-W14", "2024M04", 20240401],
)
def test_periods_are_their_first_day(cell):
    assert times(cell) == ["2024-04-01T00:00:00"]


def test_midnight_and_noon():
    found = times("1/31/2024 12 AM", "1/31/2024 12:00 PM", "1/31/2024 24:00")
    assert found == ["2024-01-31T00:00:00", "2024-01-31T12:00:00", "2024-02-01T00:00:00"]


@pytest.mark.parametrize(
    "csv",
    [
        "Date,Time,v\n31/01/2024,14:00,1",
        "date,hour,v\n2024-01-31,14,1",
        "No,year,month,day,hour,v\n1,2024,1,31,14,1",
        "pickup,v\n2024-01-31 14:00,1",
    ],
)
def test_a_time_in_several_columns_or_under_any_name(csv):
    assert rows(csv) == [("2024-01-31T14:00:00", "v", "value", 1)]


def test_small_integers_are_steps_and_unix_time_is_exact():
    assert times(0, -3, 999_999_999, 5.0) == [0, -3, 999_999_999, 5]
    for cell in 1706711400_123_456_789, "1706711400123456789", "2024-01-31T14:30:00.123456789Z":
        assert read(table(cell)).observations.time[0] == 1706711400_123_456_789
    assert times(1706711400.25) == ["2024-01-31T14:30:00.250000"]


def test_numbers_that_need_their_format_stated():
    assert "--time-format" in refusal(table(999_999_999, 1_000_000_000)).cause
    assert times(0, time_format="unix_s") == ["1970-01-01T00:00:00"]
    assert "excel" in refusal(table(45322.5)).cause
    assert "excel" in refusal("date,v\n45322,1").cause
    assert times(45322.5, time_format="excel") == ["2024-01-31T12:00:00"]


def test_day_and_month_are_never_guessed():
    error = refusal(table("01/01/2024", "01/02/2024"))
    assert (error.row, error.field) == (2, "time")
    assert "01 February 2024 or 02 January 2024" in error.cause
    assert "--date-order" in error.cause
    assert times("01/02/2024", date_order="dmy") == ["2024-02-01T00:00:00"]
    assert times("01/02/2024", date_order="mdy") == ["2024-01-02T00:00:00"]
    assert times("01/02/2024", "13/02/2024")[0] == "2024-02-01T00:00:00"
    assert times("01/02/2024", "01/13/2024")[0] == "2024-01-02T00:00:00"
    assert refusal(table("13/01/2024", "01/13/2024")).row == 2
    assert refusal(table("13/01/2024"), date_order="mdy").row == 1
    assert "dmy or ymd" in refusal(table("13/01/24")).cause


def test_times_without_an_offset_are_in_the_streams_zone():
    found = times("2024-01-01 12:00", "2024-07-01 12:00", "2024-07-01T12:00Z", **BERLIN)
    assert found == ["2024-01-01T11:00:00", "2024-07-01T10:00:00", "2024-07-01T12:00:00"]
    assert times("2024-01-01 12:00", timezone="+05:30") == ["2024-01-01T06:30:00"]
    assert read_time("1970-01-01 01:00", "+01:00", "from") == ("utc", 0)


@pytest.mark.parametrize("step", ["1h", "15min"])
@pytest.mark.parametrize("order", ["time", "location", "newest first", "wall clock"])
def test_both_of_the_repeated_hours_are_kept(order, step):
    instants = pd.date_range("2024-10-26 22:00", "2024-10-27 04:00", freq=step, tz="UTC")
    frame = pd.DataFrame([(time, at) for time in instants for at in "ab"], columns=["utc", "site"])
    frame["value"] = range(len(frame))
    frame["time"] = frame["utc"].dt.tz_convert("Europe/Berlin").dt.tz_localize(None)
    expected = [
        (row.utc.isoformat()[:19], row.site, "value", row.value) for row in frame.itertuples()
    ]
    frame = {
        "time": frame,
        "location": frame.sort_values("site", kind="stable"),
        "newest first": frame[::-1],
        "wall clock": frame.sort_values("time", kind="stable"),
    }[order].drop(columns="utc")
    assert rows(frame.to_csv(index=False), **BERLIN) == expected
    assert rows_of(read_arrow(pa.table(frame), **BERLIN)) == expected


def test_a_repeated_hour_given_once():
    night = [f"2024-10-27 0{hour}:00" for hour in (1, 2, 3)]
    assert times(*night, **BERLIN)[1] == "2024-10-27T00:00:00"
    error = refusal(table(*night[:2]), **BERLIN)
    assert (error.row, "occurs twice" in error.cause) == (2, True)


def test_events_turn_with_the_clock():
    trips = "time,station\n2024-10-27 02:50,a\n2024-10-27 02:50,a\n2024-10-27 02:10,b\n"
    found = [row[0][11:16] for row in rows(trips, events=True, **BERLIN)]
    assert found == ["00:50", "00:50", "01:10"]


def test_the_skipped_hour_may_be_listed_but_holds_no_reading():
    night = table("2024-03-31 01:00", "2024-03-31 02:00", "2024-03-31 03:00")
    error = refusal(night, **BERLIN)
    assert (error.row, "does not exist in Europe/Berlin" in error.cause) == (2, True)
    night[1]["value"] = None
    assert [row[0][11:16] for row in rows(night, **BERLIN)] == ["00:00", "01:00"]


def test_a_date_is_the_start_of_its_day_where_midnight_is_skipped():
    assert times("2024-09-08", timezone="America/Santiago") == ["2024-09-08T04:00:00"]


@pytest.mark.parametrize(
    ("cells", "zone"),
    [
        (["2024-01-01T00:00Z", "2024-01-02"], None),
        (["2024-01-01T00:00+00:00"], None),
        (["2024-01-01T00:30Z", "2024-01-01T07:00+05:30", "2024-01-01T02:30Z"], "+05:30"),
        (["2024-03-31T01:00+01:00", "2024-03-31T03:00+02:00"], "Europe/Berlin"),
        (["2024-03-31T00:00+00:00", "2024-03-31T02:00+01:00"], "Europe/London"),
        (["2024-03-01T00:00-05:00", "2024-03-12T00:00-04:00"], "America/New_York"),
    ],
)
def test_the_zone_that_the_offsets_point_to(cells, zone):
    assert read(table(*cells)).zone == zone


def test_a_frames_own_zone_is_passed_on():
    frame = pd.DataFrame({"time": pd.date_range("2024", periods=2, tz="Asia/Tokyo"), "v": 1})
    batch = read(frame.to_parquet())
    assert (batch.zone, rows_of(batch)[0][0]) == ("Asia/Tokyo", "2023-12-31T15:00:00")
