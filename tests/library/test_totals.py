"""Selecting by attribute, dates, calendar periods and totals."""

import numpy as np
import pandas as pd
import pytest

import lagcast
from tests.library.shops import readings, shop_sales

SALES = shop_sales()
MAY = SALES[SALES.date >= "2024-05-01"]


def days(times):
    return times.dt.strftime("%m-%d").tolist()


def test_where_takes_any_value_of_an_attribute_and_all_attributes(shops, refused):
    def chosen(**selection):
        return shops.series(**selection).location.tolist()

    assert chosen(where={"shop": 7}) == ["7/rice", "7/tea"]
    assert chosen(where={"shop": [7, 12], "product": "tea"}) == ["12/tea", "7/tea"]
    assert chosen(where="product:tea", location=["7/tea", "7/rice"]) == ["7/tea"]
    with refused("where", "there are product, shop, stock"):
        chosen(where={"colour": "red"})
    with refused("where", "as region:north"):
        chosen(where="north")
    with refused("location"):
        chosen(where="shop:7", location=["7/tea", "8/tea"])


def test_group_by_repeats(shops):
    rows = shops.total(group_by=["product", "stock"], horizon=1)
    assert rows.columns[2:6].tolist() == ["product", "stock", "variable", "locations"]
    groups = rows[["product", "stock"]].fillna("none").to_numpy().tolist()
    assert groups == [["rice", "10000"], ["rice", "none"], ["tea", "110"], ["tea", "90"]]


def test_the_only_id_column_is_an_attribute(model):
    model.observe(
        shop_sales(5).query("shop == 7").drop(columns="shop").rename(columns={"product": "sku"})
    )
    assert model.total(group_by="sku", horizon=1).sku.tolist() == ["rice", "tea"]
    assert model.forecast(where={"sku": "tea"}, horizon=1).sku.tolist() == ["tea"]


def test_a_month_is_what_was_observed_and_what_is_still_to_come(shops):
    rows = shops.total(period="1mo", group_by="shop", below=1)
    assert (days(rows.time), days(rows.until)) == (["05-01"] * 2, ["05-31"] * 2)
    so_far = MAY.groupby("shop").units.sum()[rows.shop].to_numpy()
    rest = shops.total(end="2024-05-31", group_by="shop", over_steps=True)
    assert rows.observed.tolist() == so_far.tolist()
    for name in "mean", "q10", "q90":
        assert rows[name].to_numpy() == pytest.approx(so_far + rest[name])
    assert rows.p_below.tolist() == [0, 0]
    average = shops.total(period="1mo", group_by="shop", aggregate="mean")
    assert average.q90.to_numpy() == pytest.approx(rows.q90 / 62, abs=0.5 / 62)  # a sum is whole
    assert average.observed.to_numpy() == pytest.approx(so_far / 28)


def test_a_periods_interval_is_narrower_than_the_sum_of_its_steps(shops):
    steps = shops.forecast("12/rice", start="2024-05-20", end="2024-05-26")
    (week,) = shops.forecast("12/rice", period="1w", start="2024-05-22", end="2024-05-22").to_dict(
        "records"
    )
    assert week["mean"] == pytest.approx(steps["mean"].sum(), rel=1e-4)
    widths = steps.q90 - steps.q10
    assert widths.max() < week["q90"] - week["q10"] < 0.7 * widths.sum()


@pytest.mark.parametrize(
    ("asked", "firsts"),
    [
        ({"period": "1w"}, ["05-13", "05-20", "05-27"]),
        ({"period": "1mo", "horizon": "2mo"}, ["05-01", "06-01", "07-01"]),
        ({"period": "1mo", "start": "2024-06", "end": "2024-06"}, ["06-01"]),
        ({"period": "1q", "end": "2024-Q3"}, ["04-01", "07-01"]),
        ({"period": "1y"}, ["01-01"]),
        ({"start": "2024-01-01", "end": "2024-05-16"}, ["05-15", "05-16"]),
        ({"start": "2024-05-27"}, ["05-27", "05-28"]),
        ({"start": "2024-05-20", "end": "20.05.2024"}, ["05-20"]),
    ],
    ids=str,
)
def test_the_rows_are_those_that_the_question_touches(shops, asked, firsts):
    assert days(shops.total(**asked).time) == firsts


def test_a_period_that_is_over_is_its_observed_sum(shops):
    april = shops.total(period="1mo", start="2024-04-10").iloc[0]
    assert april.basis == "observed"
    assert april.q10 == april.q90 == april["mean"] == SALES[SALES.date.dt.month == 4].units.sum()


def test_days_are_those_of_the_streams_zone_and_a_date_lasts_to_its_end(model):
    values = np.full(40, 2.5)
    values[30] = np.nan
    model.observe(readings({"a": values}, start="2024-10-25", tz="Europe/Berlin"))
    rows = model.forecast(period="1d", horizon=20)
    assert rows.time.map(pd.Timestamp.isoformat).tolist() == [
        "2024-10-26T00:00:00+02:00",
        "2024-10-27T00:00:00+02:00",
    ]
    assert rows["mean"].tolist() == pytest.approx([2.5 * 24, 2.5 * 25])
    assert rows.gaps.tolist() == [1, 0]
    assert len(model.forecast(start="2024-10-27", end="2024-10-27")) == 25
    assert len(model.forecast(start="2024-10-27", end="2024-10-27T00:00")) == 1


def test_what_a_retired_series_sold_counts_in_its_period(model):
    model.observe(sales := shop_sales(10))
    model.retire(where={"shop": 7})
    rows = model.total(period="1w", horizon=8, group_by="shop")
    assert (rows.shop.tolist(), rows.locations.tolist()) == ([12, 12, 7], [2, 2, 0])
    assert rows["mean"][2] == sales.query("shop == 7 and date >= '2024-01-08'").units.sum()
    assert model.total(period="1mo").observed[0] == sales.units.sum()


def test_a_period_that_began_before_the_window_is_whole(model):
    model.configure(window=20)
    model.observe(SALES)
    assert model.total(period="1y").observed[0] == pytest.approx(SALES.units.sum())


def test_pods_that_left_the_window_count_in_their_period_and_their_group(model):
    model.configure(window=20)
    requests = np.full((100, 4), np.nan)
    for pod, life in enumerate([slice(0, 30), slice(30, 60), slice(60, 100), slice(0, 100)]):
        requests[life, pod] = 10.5 + pod
    model.observe(readings(requests, start="2024-03-01"))
    model.set_locations([{"location": pod, "app": app} for pod, app in enumerate("abbc")])
    assert len(model.series()) == 2
    assert model.total(period="1mo").observed[0] == np.nansum(requests)
    by_app = model.total(period="1mo", group_by="app").set_index("app").observed
    assert by_app.to_dict() == {"a": 30 * 10.5, "b": 30 * 11.5 + 40 * 12.5, "c": 100 * 13.5}
    assert model.total(period="1mo", where={"app": "b"}).observed[0] == by_app["b"]


@pytest.mark.parametrize("window", [None, 40])
def test_a_code_is_in_what_was_observed_but_not_in_the_estimate(model, window):
    rain = 2 + np.sin(np.arange(100))
    rain[[3, 70, 80, 99]] = -999
    model.configure(window=window)
    model.observe(readings({"a": rain}))
    (month,) = model.forecast(period="1mo", aggregate="mean").itertuples()
    assert (month.observed, month.gaps) == (pytest.approx(rain.mean()), 4)
    assert month.mean == pytest.approx(2, abs=0.5)
    model.refit()
    assert set(model.forecast().basis) == {"missing_code"}


def regions(**extra):
    sales = pd.DataFrame(np.random.default_rng(0).normal([100, 300, 50], 9, (15, 3)).round())
    sales.columns = ["North", "South", "West"]
    return readings(sales.assign(**extra), "D"), sales.sum(axis=1)


@pytest.mark.parametrize(
    ("name", "factor"), [("Total", 1), ("Grand total", 1.1), ("ALL", 1), ("World", 1)]
)
def test_a_series_that_is_the_total_of_the_others_is_not_counted_twice(model, name, factor):
    rows, sums = regions(**{name: lambda sales: factor * sales.sum(axis=1)})
    model.observe(rows)
    (month,) = model.total(period="1mo").itertuples()
    assert (month.locations, month.observed) == (3, sums.sum())
    assert model.series().query("subtotal").location.tolist() == [name]
    assert model.total(name, horizon=1)["mean"][0] == pytest.approx(450 * factor, rel=0.1)


@pytest.mark.parametrize(
    "extra",
    [{"Total": 120}, {"Big": 450}, {"North": 1, "South": 1, "West": 1, "Big": 3}],
    ids=["a brand", "as large as the rest", "constants that add up"],
)
def test_other_series_are_no_totals(extra):
    (model := lagcast.Forecaster()).observe(regions(**extra)[0])
    assert model.total(horizon=1).locations[0] == 4


def test_the_margins_of_a_pivot_table_are_left_out():
    sales = shop_sales(15).astype({"shop": str})
    for column in "shop", "product":
        margin = sales.assign(**{column: "Total"}).groupby(["date", "shop", "product"]).sum()
        sales = pd.concat([sales, margin.reset_index()])
    (model := lagcast.Forecaster()).observe(sales)
    by_shop = model.total(period="1mo", group_by="shop").set_index("shop").observed
    assert (
        by_shop.to_dict()
        == shop_sales(15).astype({"shop": str}).groupby("shop").units.sum().to_dict()
    )


def test_the_chances_above_and_below_leave_that_of_the_threshold_itself(shops):
    whole, between = (shops.forecast("7/tea", above=x, below=x, horizon=1) for x in (20, 20.5))
    assert between.p_above[0] + between.p_below[0] == pytest.approx(1)
    assert 0.03 < 1 - whole.p_above[0] - whole.p_below[0] < 0.2


@pytest.mark.filterwarnings("ignore:overflow", "ignore:invalid value")
@pytest.mark.parametrize("size", [1e-200, 1e120, 1e300])
def test_a_totals_quantiles_are_in_proportion_at_any_size(size):
    values = np.random.default_rng(0).normal(10, 1, (10, 300))  # more series than one block holds
    ratios = []
    for unit in 1, size:
        (model := lagcast.Forecaster()).observe(readings(values * unit * np.arange(1, 301)))
        rows = pd.concat([model.total(horizon=2), model.total(over_steps=True)])
        ratios.append(rows[["mean", "q10", "q90"]].to_numpy() / unit)
    np.testing.assert_allclose(*ratios, rtol=0.01)


def test_a_scenario_gives_totals_and_periods(shops):
    assumed = {"date": "2024-05-15", "shop": 7, "product": "tea", "units": 1020}
    asked = {"where": {"product": "tea"}, "group_by": "shop", "horizon": 1, "over_steps": True}
    assert shops.scenario(assumed, **asked).set_index("shop").q10[7] == 1020
    (month,) = shops.scenario(assumed, "7/tea", period="1mo")["mean"]
    assert month > shops.forecast("7/tea", period="1mo")["mean"][0] + 900
    assert shops.scenario(assumed, group_by="variable", horizon=1).locations.tolist() == [4]


def test_one_new_product_does_not_make_a_total_simple(model):
    model.observe(SALES)
    model.observe(SALES.tail(1).assign(product="salt"))
    model.refit()
    assert model.forecast(horizon=1).simple.sum() == 1
    assert model.total(group_by="product", horizon=1).simple.tolist() == [False, True, False]
    assert model.total(horizon=1).simple.tolist() == [False]
    assert model.total(group_by="product", horizon=1).basis.tolist() == ["model", "prior", "model"]


@pytest.mark.parametrize(
    ("asked", "field", "cause"),
    [
        ({"period": "1h"}, "period", "shorter than the stream's step"),
        ({"period": "7"}, "period", "has a unit"),
        ({"period": "month"}, "period", "not a length"),
        ({"period": "1w", "over_steps": True}, "period", "either"),
        ({"end": "2024-05-14"}, "to", "not after the origin"),
        ({"end": "2024-06-01", "horizon": 3}, "to", "either"),
        ({"start": "2024-06-02", "end": "2024-06-01"}, "from", "later than"),
        ({"start": "2024-06-01", "horizon": 3}, "from", "past the horizon"),
        ({"end": 200}, "to", "are dates"),
        ({"period": "1d", "start": "1700-01-01"}, "period", "the limit is 100,000"),
        ({"below": float("inf")}, "below", "finite"),
    ],
    ids=str,
)
def test_a_bad_question_names_its_cause(shops, refused, asked, field, cause):
    with refused(field, cause):
        shops.total(**asked)
