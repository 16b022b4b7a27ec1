"""Files as their publishers write them, with no options; and tables that only look like those."""

import io

import numpy as np
import pandas as pd
import pytest

from lagcast.reading import Target, read_file
from lagcast_core.window.collisions import ProbablyEvents
from tests.support.published import DAYS, PUBLISHED, A, B, M, N, log
from tests.support.reading import read, refusal, rows, rows_of


@pytest.mark.parametrize("name", PUBLISHED)
def test_it_is_read_with_no_options(name, tmp_path):
    file = PUBLISHED[name]
    assert rows(file.text(), events=None) == file.expected()
    (path := tmp_path / "file.txt").write_text(file.text(), "utf-8", newline="\r\n")
    assert rows_of(*read_file(path, target=Target(events=None))) == file.expected()


@pytest.mark.parametrize("name", PUBLISHED)
def test_its_last_row_alone_is_read_alike(name):
    file = PUBLISHED[name]
    later = rows(file.text(slice(-1, None)), schemas=[read(file.text()).schema])
    assert later and set(later) <= set(file.expected())


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_options_that_it_reports_read_it_alike(name):
    file = PUBLISHED[name]
    options = read(file.text()).schema.as_options()
    assert rows(file.text(), **vars(options)) == file.expected()


def series(table, **options):
    return {row[1:3] for row in rows(table, **options)}


def daily(**columns):
    return pd.DataFrame({"date": DAYS, **columns})


EVERYDAY = {
    "whole sales": daily(units=N, customers=M),
    "counters": daily(total=np.cumsum(M), count=range(30)),
    "years as values": daily(built=[1990 + n for n in N], vintage=2020),
    "constants": daily(price=5, snow=0, sold=N),
    "places as names": daily(north_zone=N, online_store=M, **{"Kansas City": N}),
    "flags that are inputs": daily(holiday_flag=[n % 2 for n in N], sales=M),
    "scores": daily(air_quality=[n % 5 for n in N], case_number=M, paid=N),
    "stations as numbers": daily(**{"2001": A, "2002": B}),
    "stations like months": daily(**{"200101": A, "200102": B, "200103": N}),
    "contracts": daily(**{"2025-03-21": A, "2025-06-20": B, "2025-09-19": N}),
    "people": daily(Jan=N, May=M, June=N),
    "houses": daily(H1=A, H2=B),
    "values first": daily(a=5, b=N)[["a", "b", "date"]],
    "a time of day as a value": daily(hours=[n % 12 for n in M], response_time=N),
}


OF_ONE_PLACE = {"whole sales", "constants", "flags that are inputs"}  # whose columns are variables


@pytest.mark.parametrize("name", EVERYDAY)
def test_every_column_of_an_everyday_table_is_a_series(name):
    frame = EVERYDAY[name]
    for table in frame.to_csv(index=False), frame.to_parquet():
        expected = {("all", n) if name in OF_ONE_PLACE else (n, "value") for n in frame}
        assert series(table, events=None) == expected - {("all", "date"), ("date", "value")}
    shops = pd.concat([frame.assign(branch=branch) for branch in "xy"])
    expected = {(branch, n) for branch in "xy" for n in frame if n != "date"}
    assert series(shops.to_csv(index=False), events=None) == expected


@pytest.mark.parametrize("column", ["weekday", "promo_code", "top_product", "sunrise"])
def test_a_label_that_changes_along_one_series_does_not_split_it(column):
    times = pd.bdate_range("2024-01-01 09:30", periods=60, normalize=False)
    labels = times.strftime("06:0%w" if column == "sunrise" else "%a")
    frame = pd.DataFrame({"time": times, column: labels, "sales": N + M})
    assert series(frame.to_csv(index=False), events=None) == {("sales", "value")}


def test_summer_and_winter_time_are_not_two_series():
    times = pd.date_range("2024-10-28", periods=400, freq="h", tz="America/New_York")
    table = "time,Time Zone,load\n" + "\n".join(f"{t:%F %R,%Z},5" for t in times)
    found = rows(table, timezone="America/New_York")
    assert len({row[0] for row in found}) == 400 and {row[1] for row in found} == {"load"}


def test_a_label_that_tells_only_two_of_many_series_apart_is_an_id():
    places = [(f"town {at}", f"s{at % 7}") for at in range(200)] + [("town 0", "s9")]
    table = "date,town,province,v\n" + "".join(
        f"{t},{a},{b},1\n" for t in (1, 2) for a, b in places
    )
    assert len(series(table)) == 201


def test_sales_without_their_zeros_are_series():
    chance = np.random.default_rng(0)
    sold = [(d, b, f"a{a}") for d in DAYS for b in "xy" for a in range(20) if chance.random() < 0.2]
    table = "date,branch,article,units\n" + "".join(f"{d},{b},{a},1\n" for d, b, a in sold)
    assert series(table, events=None) == {(f"{b}/{a}", "units") for _, b, a in sold}


def zone(chance, row):
    return chance.choice([48, 132, 230])


def fare(chance, row):
    return round(chance.lognormvariate(2, 0.6), 2)


LOGS = {
    "ids": (log(trip_id=lambda _, row: row, pickup_zone=lambda c, _: c.choice("ab")), []),
    "zones": (log(pickup_zone=zone, dropoff_zone=zone), []),
    "nameless codes": (log(origin=zone, to=lambda c, _: c.randint(1, 263)), []),
    "a nameless counter": (log(trip=lambda _, row: 1000 + row), []),
    "positions": (log(start_lat=lambda c, _: c.random(), start_lng=lambda c, _: c.random()), []),
    "earthquakes": (
        log(latitude=lambda c, _: c.random(), longitude=lambda c, _: c.random(), mag=fare),
        ["mag"],
    ),
    "steady prices": (
        log(order_id=lambda _, row: row, price=lambda c, _: 10 + c.random()),
        ["price"],
    ),
    "customers": (log(buyer=lambda c, _: c.randint(1000, 9999), tip=fare), ["tip"]),
    "taxis": (
        log(
            VendorID=lambda c, _: c.randint(1, 2),
            passenger_count=lambda c, _: c.randint(1, 4),
            PULocationID=zone,
            payment_type=lambda c, _: c.randint(1, 3),
            fare_amount=fare,
        )
        .rename(columns={"time": "pickup"})
        .assign(dropoff=lambda frame: frame.pickup + pd.Timedelta("9min")),
        ["passenger_count", "fare_amount"],
    ),
    "orders": (
        log(
            InvoiceNo=lambda _, row: 536365 + row // 2, zip=lambda c, _: c.randint(10001, 10282)
        ).assign(cups=lambda frame: frame.zip % 60, wait=np.random.default_rng(0).poisson(30, 600)),
        ["cups", "wait"],
    ),
}


@pytest.mark.parametrize("name", LOGS)
def test_a_log_is_asked_about_and_then_counted_with_only_its_amounts_summed(name):
    frame, amounts = LOGS[name]
    for table in frame.to_csv(index=False), frame.to_parquet():
        assert "(--kind) to events" in refusal(table, ProbablyEvents, events=None).cause
        totals = pd.DataFrame(rows(table, events=True)).groupby(2)[3].sum().to_dict()
        assert totals == pytest.approx({"value": len(frame)} | {n: frame[n].sum() for n in amounts})


def test_a_log_by_date_is_not_taken_for_many_sparse_series():
    frame = log(
        2000,
        buyer=lambda c, _: f"c{c.randrange(40)}",
        article=lambda c, _: f"a{c.randrange(50)}",
        units=lambda c, _: c.randint(1, 3),
    )
    table = frame.assign(time=frame.time.dt.date).to_csv(index=False)
    assert "(--kind) to events" in refusal(table, events=None).cause
    assert sum(row[3] for row in rows(table, events=True)) == frame.units.sum()


@pytest.mark.parametrize(
    "columns",
    [
        {"temp": lambda c, row: round(5 * np.sin(row / 30) + c.gauss(0, 0.3), 1)},
        {"reading_id": lambda _, row: row, "temp": lambda c, _: round(c.gauss(20, 0.5), 1)},
        {"meter": lambda _, row: "a", "litres": lambda c, row: 7 * row + c.randrange(7)},
        {"entity_id": lambda c, _: c.choice("ab"), "state": fare},
        {"value": fare},
    ],
)
def test_measurements_at_odd_times_are_not_a_log(columns):
    frame = log(**columns)
    assert [row[3] for row in rows(frame.to_parquet(), events=None)] == frame.iloc[:, -1].tolist()


def test_counts_at_regular_times_are_summed_as_events():
    frame = daily(Bern=M, Rome=range(100, 130))
    assert rows(frame.to_parquet(), events=True) == rows(frame.to_parquet())


def test_a_flag_of_a_frame_may_be_an_id():
    frame = pd.concat([daily(member=member, rides=N) for member in (True, False)])
    assert series(frame.to_parquet()) == {("True", "rides"), ("False", "rides")}


def test_a_log_that_is_called_readings_is_read_so():
    assert series(log(latency=fare).to_parquet(), events=False) == {("latency", "value")}


def test_dates_as_columns_of_a_workbook_and_of_a_frame():
    frame = pd.DataFrame([A, B], pd.Index(["a", "b"], name="shop"), DAYS)
    frame.to_excel(book := io.BytesIO())
    expected = rows(PUBLISHED["a transposed frame"].text())
    assert rows(book.getvalue()) == rows(frame.rename(columns=str).to_parquet()) == expected


def test_years_as_columns_beside_months():
    found = rows("Month,2023,2024\nJan,1,3\nFeb,2,\n")
    assert [(row[0][:7], row[3]) for row in found] == [
        ("2023-01", 1),
        ("2023-02", 2),
        ("2024-01", 3),
    ]


def test_periods_of_a_day_on_which_the_clocks_go_back():
    table = "date,period,v\n" + "".join(f"2024-10-27,{period},1\n" for period in range(1, 51))
    times = [row[0] for row in rows(table, timezone="Europe/London")]
    assert (len(set(times)), times[0], times[-1]) == (
        50,
        "2024-10-26T23:00:00",
        "2024-10-27T23:30:00",
    )
