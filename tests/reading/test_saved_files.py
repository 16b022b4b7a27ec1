"""What reports, meters and shops put in a file besides its table; and tables that only look so."""

import io
import json
from datetime import date

import pandas as pd
import pytest

from lagcast_core.window.collisions import ProbablyEvents
from tests.support.published import DAYS, MONTHS, N, lines, log
from tests.support.reading import read, refusal, rows, rows_of, workbook


def totals(table, **options):
    found = pd.DataFrame(rows(table, **options), columns=["time", "location", "variable", "value"])
    return found.groupby(["location", "variable"]).value.sum().to_dict()


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("kwh_status", "valid", "invalid"),
        ("Status", "OK", "Missing"),
        ("quality", "good", "error"),
        ("is_valid", "true", "false"),
        ("valid", "1", "0"),
        ("Validity", "V", "I"),
        ("Validity", "2", "-1"),
        ("is_invalid", "false", "true"),
        ("QC Name", "Valid", "Invalid"),
        ("check", "valid", "invalid"),
        ("Quality", "Good", "Bad_CommFailure"),
    ],
)
def test_readings_that_are_marked_invalid_are_gaps(name, good, bad):
    batch = read(f"time,kwh,{name}\n1,5,{good}\n2,0,{bad}\n3,6,{good}")
    assert list(batch.observations.value) == [5, 6]
    assert (batch.roles[name], "were left out" in batch.notes[0]) == ("validity", True)


def test_a_mark_that_first_comes_in_a_later_table_or_names_one_column():
    schemas = [read("time,site,temp,wind,temp_status\n1,a,5,2,valid").schema]
    later = [{"time": 2, "site": "a", "temp": "err", "wind": 3, "temp_status": "invalid"}]
    assert rows(later, schemas=schemas) == [(2, "a", "wind", 3)]


def test_valid_and_invalid_at_the_same_times_are_two_series():
    table = ["date,result,logins", *lines("{0:%F},valid,9\n{0:%F},invalid,1", DAYS[:10])]
    assert totals("\n".join(table)) == {("valid", "logins"): 90, ("invalid", "logins"): 10}


def test_each_meter_has_its_own_status():
    table = "time,meter 1,meter 1 status,meter 2,meter 2 status\n1,5,ok,0,bad\n2,0,bad,6,ok"
    assert [row[1:] for row in rows(table)] == [("meter 1", "value", 5), ("meter 2", "value", 6)]


@pytest.mark.parametrize("status", ["error", "failed", "closed", "false"])
def test_the_state_of_a_machine_does_not_make_its_reading_invalid(status):
    assert len(rows(f"time,temp,status\n1,5,ok\n2,90,{status}")) == 2


BODY = "2024-01-01,1,2\n2024-02-01,3,4\n2024-03-01,5,6\n"


@pytest.mark.parametrize(
    "table",
    [
        f"Service,a,b\nService Total,9,12\n{BODY}",
        f"date,a,b\n{BODY}Grand Total,9,12\nAverage,3,4",
        f"Datum,a,b\nGesamt:,9,12\n{BODY}",
        f"Datum,a,b\nGesamtergebnis,9,12\n{BODY}",
        f"date,a,b\n{BODY}Min,1,2\nMax,5,6\nStd Dev,2,2",
        f"date,a,b\n,9,12\n{BODY}",
        f"date,a,b\n{BODY},9,12",
        f"date,a,b\n{BODY}(3 rows)",
        f"date,a,b\n{BODY}\n3 rows selected\nGenerated on,2024-05-01",
        "date,a,b\n" + BODY.replace("4\n", "4\nQ1 Total,4,6\n") + "Total,9,12",
        f"date,a,b\n{BODY}\nSource: the office\nCopyright of the office, 2001-2021\n",
    ],
)
def test_totals_and_footers_are_left_out_with_a_note(table):
    assert rows(table) == rows(f"date,a,b\n{BODY}")
    assert "left out" in read(table).notes[0]


def test_a_last_row_without_a_time_that_is_no_sum_is_refused():
    assert refusal(f"date,a,b\n{BODY},7,8").cause == "the time is missing"


def test_a_merged_heading_names_each_column_below_it():
    table = "date,North,,South,\n,tea,rice,tea,rice\n2024-01-01,1,2,3,4"
    names = "North tea", "North rice", "South tea", "South rice"
    assert totals(table) == {(name, "value"): at for at, name in enumerate(names, 1)}


@pytest.mark.parametrize("header", ["week", "YearWeek", "KW"])
def test_a_year_and_its_week_in_one_number(header):
    first = read(f"{header},v\n202452,1\n202501,2")
    assert [row[0][:10] for row in rows_of(first)] == ["2024-12-23", "2024-12-30"]
    assert rows(f"{header},v\n202502,1", schemas=[first.schema])[0][0][:10] == "2025-01-06"


def test_nested_json_is_refused_for_being_nested():
    error = refusal([{"station": name, "readings": [{"time": 1, "v": 2}]} for name in "ab"])
    assert error.field == "readings" and "send flat rows" in error.cause


def test_a_total_without_a_time_in_other_layouts():
    assert totals("year,v\n2001,1\n2002,2\nTotal,3") == {("v", "value"): 3}
    by_shop = "shop,date,v\na,2024-01-01,1\nb,2024-01-01,2\nTotal,,3"
    assert totals(by_shop) == {("a", "v"): 1, ("b", "v"): 2}
    across = "shop,2023,2024\nTotal,3,7\na,1,3\nb,2,4"
    assert totals(across) == {("a", "value"): 4, ("b", "value"): 6}


def test_a_location_that_is_called_total_and_has_times_is_kept():
    table = "store,date,v\n1,2024-01-01,1\n2,2024-01-01,2\nTotal Wine,2024-01-01,9"
    assert ("Total Wine", "v") in totals(table)


def test_a_row_that_is_cut_short_is_no_footer():
    table = "shop,date,v\nThe Old Hall,2024-01-01,1\nThe Old Hall,2024-01-0"
    assert "2 of 3 fields" in refusal(table).cause


@pytest.mark.parametrize("spelling", ["20200601:0010", "20200601T0010", "20200601 001000"])
def test_a_compact_time_of_day(spelling):
    assert rows(f"when,v\n{spelling},1")[0][0] == "2020-06-01T00:10:00"


def serials(days):
    return [(day.date() - date(1899, 12, 30)).days for day in days]


@pytest.mark.parametrize("header", ["month", "Period start", "time", "Mes", ""])
def test_a_spreadsheets_days_under_any_header(header):
    def table(days):
        return workbook(Sheet1=[[header, "sales"], *zip(serials(days), N, strict=False)])

    assert rows(table(MONTHS))[1][0] == "2022-02-01T00:00:00"
    assert "to excel or steps" in refusal(table(DAYS)).cause


def test_a_spreadsheets_days_after_an_id():
    table = [["store", "ending", "sales"], *((7, day, 1) for day in serials(MONTHS))]
    assert rows(workbook(Sheet1=table))[1] == ("2022-02-01T00:00:00", "7", "sales", 1)


def test_step_numbers_that_only_look_like_a_spreadsheets_days():
    assert rows([{"time": 45000, "v": 1}])[0][0] == rows("step,v\n45000,1")[0][0] == 45000
    assert rows("day,v\n45000,1", schemas=[read("day,v\n1,1").schema])[0][0] == 45000


@pytest.mark.parametrize(
    "notes",
    [
        [["Exported from a shop"], ["Exported on 2015-02-21"]],
        [["Source", "A shop"], ["Exported", date(2015, 2, 21)], ["Unit", "euros"]],
        [["Column", "Meaning"], ["date", "The first of the month"], ["sales", "In euros"]],
        [["Date", "Version"], [date(2015, 2, 21), 1], [date(2015, 3, 2), 2]],
    ],
)
def test_a_sheet_of_notes_is_passed_over(notes):
    table = [["month", "sales"], *zip(MONTHS, N, strict=False)]
    assert rows(workbook(**{"Read me": notes, "Data": table})) == rows(workbook(Data=table))


def test_order_lines_are_counted_by_item():
    table = ["Name,Total,Created at,Lineitem quantity,Lineitem name,Lineitem price,Location"]
    for order, time in enumerate(log(30).time):
        table += [f"#{order},29.00,{time},1,Cap,12.00,Main shop", f"#{order},,{time},2,Mug,8.50,"]
    assert "to events" in refusal("\n".join(table), ProbablyEvents, events=None).cause
    assert totals("\n".join(table), events=True) == {
        ("Cap", "Lineitem quantity"): 30,
        ("Mug", "Lineitem quantity"): 60,
    }


def test_order_lines_with_plain_dates_are_a_log_and_their_quantity_is_no_id():
    table = ["Order ID,Date,SKU,Qty,Line total"] + [
        f"{2 * at + line // 3},{day:%F},S{(at + line) % 4},{1 + line % 3},9.5"
        for at, day in enumerate(DAYS[:20])
        for line in range(6)
    ]
    assert "to events" in refusal("\n".join(table), ProbablyEvents, events=None).cause
    found = totals("\n".join(table), events=True)
    assert [found[f"S{at}", "Qty"] for at in range(4)] == [60] * 4
    one_a_day = [table[0], *table[1::6]]
    assert "'Order ID' numbers" in refusal("\n".join(one_a_day), ProbablyEvents, events=None).cause


def test_a_logs_zones_are_its_locations_and_its_amounts_are_variables():
    trips = log(
        trip_id=lambda _, row: 100_000 + row,
        pickup_zone=lambda _, row: "ab"[row % 2],
        passengers=lambda *_: 2,
        fare=lambda *_: 7.5,
    )
    each = {"value": 300, "passengers": 600, "fare": 2250}
    expected = {(zone, name): total for zone in "ab" for name, total in each.items()}
    assert totals(trips.to_csv(index=False), events=True) == expected
    bare = trips[["trip_id", "time"]].assign(zone_id=7).to_csv(index=False)
    assert "to events" in refusal(bare, ProbablyEvents, events=None).cause


@pytest.mark.parametrize(
    ("header", "are_variables"),
    [
        ("units,price", True),
        ("temperature,humidity", True),
        ("Absatz,price", True),
        ("Bern,Rome", False),
        ("Sales north,Sales south", False),
        ("Wind River,Salt Lake", False),
    ],
)
def test_columns_that_measure_different_things_are_variables(header, are_variables):
    table, names = f"date,{header}\n1,2,3", header.split(",")
    as_variables, as_locations = {("all", n) for n in names}, {(n, "value") for n in names}
    assert set(totals(table)) == (as_variables if are_variables else as_locations)
    assert set(totals(table, columns_are="locations")) == as_locations
    assert set(totals(table, columns_are="variables")) == as_variables


def test_a_variable_that_becomes_an_input_stays_at_its_location():
    known = {"schemas": [read("date,units,price\n1,2,3").schema], "known_ahead": ["price"]}
    assert rows("date,price\n1,4", **known) == [(1, "all", "price", 4)]


def test_the_day_of_the_week_is_no_series_and_letters_among_digits_are_a_category():
    holidays = ["a", *"0" * 28, "b"]
    table = ["DayOfWeek,Date,Sales,Holiday", *lines("{0:%u,%F},{1},{2}", DAYS, N, holidays)]
    batch = read("\n".join(table), known_ahead=["Holiday"])
    assert batch.observations.variables == ("Sales", "Holiday")
    assert batch.labels == {"Holiday": ("a", "0", "b")}


def test_a_counted_row_counts_beside_its_input():
    table = json.dumps([{"time": 1, "site": "a", "promo": 1}])
    found = totals(table, events=True, count_rows=True, known_ahead=["promo"])
    assert found == {("a", "promo"): 1, ("a", "value"): 1}


def test_a_picture_or_other_binary_data_is_not_a_table():
    from matplotlib.figure import Figure

    Figure((1, 1)).savefig(picture := io.BytesIO())
    for content in picture.getvalue(), bytes(range(256)) * 9:
        assert "not a table" in refusal(content).cause
