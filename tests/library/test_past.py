"""Past forecasts, beside what happened."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import lagcast
from tests.library.shops import readings, shop_sales

SALES = shop_sales(160)
FORECAST = ["origin", "time", "location", "mean", "q10", "q50", "q90"]


def until(day):
    return SALES[SALES.date <= day]


def origins(past):
    return past.groupby(past.origin.dt.strftime("%m-%d")).source.first().to_dict()


def test_a_fresh_load_has_replayed_forecasts_with_outcomes(shops):
    past = shops.past()
    assert past.columns[-6:].tolist() == ["mean", "q10", "q50", "q90", "actual", "source"]
    assert list(origins(past).items())[-3:] == [
        ("04-16", "replayed"),
        ("04-30", "replayed"),
        ("05-14", "served"),
    ]
    assert past.actual.isna().equals(past.source == "served")
    happened = past.merge(SALES.assign(time=SALES.date.dt.tz_localize("UTC"))).dropna()
    assert len(happened) >= 112 and (happened.actual == happened.units).all()


def test_a_replay_has_not_seen_its_outcomes():
    sales, pasts = until("2024-05-14"), []
    for data in sales, sales.assign(units=sales.units + 500 * (sales.date > "2024-04-30")):
        (model := lagcast.Forecaster()).observe(data)
        pasts.append(model.past().query("source == 'replayed'"))
    assert_frame_equal(pasts[0][FORECAST], pasts[1][FORECAST])
    assert pasts[1].actual.max() > 500


def test_filters(shops, refused):
    day = shops.past(where={"shop": 7}, start="2024-05-01", end="2024-05-01")
    assert (day.location.tolist(), origins(day)) == (["7/rice", "7/tea"], {"04-30": "replayed"})
    assert list(origins(shops.past(origin="2024-05-13"))) == ["04-30"]
    assert list(origins(shops.past(limit=2))) == ["04-30", "05-14"]
    assert shops.past(origin="2020-01-01").empty
    with refused("location"):
        shops.past("8/tea")


def test_what_was_served_stays_through_later_refits_corrections_and_settings(model):
    model.configure(horizon=3)
    served = {}
    for day in pd.date_range("2024-05-01", periods=7):
        model.observe(until(day))
        model.refit()
        served[f"{day:%m-%d}"] = model.forecast()[FORECAST]
    model.observe(until("2024-05-08").assign(units=1))
    model.configure(horizon=5)
    model.refit()
    past = model.past().query("source == 'served' and origin < '2024-05-08T00:00Z'")
    assert list(origins(past)) == list(served)
    expected = pd.concat([served[day] for day in origins(past)])
    assert_frame_equal(past[FORECAST].reset_index(drop=True), expected.reset_index(drop=True))
    assert set(past.actual.dropna()) == {1}


def test_weekly_use_keeps_every_forecast(model):
    weeks = pd.date_range("2024-04-21", periods=5, freq="7D")
    for day in weeks:
        model.observe(until(day))
        model.refit()
    assert list(origins(model.past().query("source == 'served'"))) == [f"{d:%m-%d}" for d in weeks]


def test_hourly_use_keeps_one_a_day():
    rows, model = readings({"a": np.sin(np.arange(160))}), lagcast.Forecaster(horizon=48)
    for hour in range(100, 160):
        model.observe(rows[: hour + 1])
        model.forecast()
    kept = model.past().query("source == 'served'").origin.drop_duplicates()
    assert kept.diff().dropna().tolist() == [pd.Timedelta("24h")] * 2


def priced(days=160):
    """Sales that follow the price, and a plan of one price for the days from 1 May."""
    random = np.random.default_rng(0)
    price = random.choice([4.0, 5.0], days)
    table = SALES.query("shop == 7 and product == 'tea'")[:days].assign(price=price)
    table = table.assign(units=300 - 50 * price + random.normal(size=days))
    plan = table[table.date >= "2024-05-01"].drop(columns="units")
    return table, lambda price: plan.assign(price=price)


def test_it_is_the_last_one_served_at_its_origin(model):
    table, plan = priced()
    model.observe(table[table.date < "2024-05-01"], known_ahead="price")
    for price in 5.0, 4.0:
        model.observe(plan(price))
        model.refit()
        served = model.forecast()
    model.observe(table[table.date.between("2024-05-01", "2024-05-07")])
    model.refit()
    past = model.past(origin="2024-04-30")
    assert set(past.source) == {"served"}
    assert_frame_equal(past[FORECAST], served[FORECAST])


def test_also_without_a_refit_and_a_service_says_when_it_could_not_keep_that_one(both):
    table, plan = priced()
    for model in both:
        model.configure(known_ahead="price", refit_every="1h")
        model.observe(pd.concat([table[table.date < "2024-05-01"], plan(5.0)]))
        model.refit()
        model.observe(plan(4.0))
    last_served = both[0].forecast()
    for model in both:
        model.observe(table[table.date.between("2024-05-01", "2024-05-07")])
        model.refit()
    in_memory, served = (model.past(origin="2024-04-30") for model in both)
    assert_frame_equal(in_memory[FORECAST], last_served[FORECAST])
    assert (set(in_memory.source), set(served.source)) == ({"served"}, {"revised"})


def test_a_forecast_that_has_seen_a_part_of_its_outcome_replaces_none(model):
    model.observe(until("2024-05-01"))
    model.refit()
    served = model.forecast()
    model.observe(until("2024-05-03").query("shop == 7 and product == 'tea'"))
    model.refit()
    assert_frame_equal(model.past(limit=1)[FORECAST], served[FORECAST])


def test_over_the_budget_forecasts_are_thinned_out_before_the_oldest_leave(model):
    model.configure(past_rows=4000, horizon=7)
    for day in pd.date_range("2024-05-01", periods=13):
        model.observe(until(day))
        model.refit()
    assert model.past(start="2024-05-02").time.nunique() == 12 + 7


def test_no_horizons_worth_of_a_large_batch_goes_without(model):
    for day in "2024-04-20", "2024-06-08":
        model.observe(until(day))
        model.refit()
    past = model.past(start="2024-04-21")
    assert past.time.nunique() == (pd.Timestamp("2024-06-22") - pd.Timestamp("2024-04-20")).days
    assert list(origins(past).values()) == ["served", *["replayed"] * 3, "served"]


def test_the_budget_keeps_the_first_served_and_the_newest(model, refused):
    model.configure(past_rows=3000, horizon=2)
    for day in pd.date_range("2024-05-01", periods=4, freq="2D"):
        model.observe(until(day))
        model.refit()
    assert list(origins(model.past())) == ["05-01", "05-05", "05-07"]
    model.configure(past_rows=0)
    model.refit()
    with refused(None, "raise past_rows"):
        model.past()


def test_outcomes_outlast_the_window(model):
    model.configure(window=30, horizon=7)
    for day in "2024-02-01", "2024-06-08":
        model.observe(until(day))
        model.refit()
    first = model.past("7/tea", origin="2024-02-01")
    wanted = SALES.query("shop == 7 and product == 'tea' and date > '2024-02-01'").units[:7]
    assert first.actual.tolist() == pytest.approx(wanted.tolist())
