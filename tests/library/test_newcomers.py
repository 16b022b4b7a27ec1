"""A product with a price plan but no sales yet."""

import numpy as np
import pandas as pd
import pytest

import lagcast
from tests.library.conftest import opened

DAYS = pd.date_range("2024-01-01", periods=214)  # the last 14 have only prices
LEVELS = {"tea": [16, 20, 24, 28], "rice": [160, 200, 240]}


def catalogue():
    """An offer of a fifth off doubles sales. `new tea` is dearer, and on offer on its fifth day."""
    random, parts = np.random.default_rng(0), []
    for category, levels in LEVELS.items():
        for level in levels:
            offer = random.random(len(DAYS)) < 0.15
            units = np.where(DAYS <= DAYS[199], random.poisson(level * (1 + offer)), np.nan)
            columns = {"date": DAYS, "sku": f"{category} {level}", "price": 5.0 - offer}
            parts.append(pd.DataFrame(columns).assign(units=units))
    new = pd.DataFrame({"date": DAYS[202:], "sku": "new tea", "price": 10.0})
    new.loc[4, "price"] = 8.0
    return pd.concat([*parts, new], ignore_index=True)


@pytest.fixture(scope="module", params=["library", "service"])
def shop(request):
    with opened(request.param, request) as model:
        model.observe(sales := catalogue(), known_ahead="price")
        kinds = {sku: "rice" if "rice" in sku else "tea" for sku in sales.sku}
        model.set_locations([{"sku": sku, "category": kind} for sku, kind in kinds.items()])
        model.refit()
        yield model


def test_it_is_forecast_from_its_category_and_its_own_plan(shop):
    rows = shop.forecast("new tea")
    assert rows.simple.all() and rows.q90[:2].tolist() == [0, 0]
    assert set(rows.basis) == {"peers"}
    usual = rows.drop([0, 1, 6])
    assert usual["mean"].mean() == pytest.approx(22, rel=0.15)
    assert rows["mean"][6] / usual["mean"].mean() == pytest.approx(2, rel=0.2)


def test_its_total_may_be_like_that_of_any_peer(shop):
    (total,) = shop.forecast("new tea", over_steps=True).to_dict("records")
    days = 13  # twelve on sale, and one counts twice
    assert total["q10"] < 18 * days and total["q90"] > 26 * days


def test_it_counts_in_totals_crossings_scenarios_and_far_horizons(shop):
    each = shop.forecast(where={"category": "tea"}, period="1mo").groupby("time")["mean"].sum()
    total = shop.total(where={"category": "tea"}, period="1mo")
    assert total["mean"].tolist() == pytest.approx(each.tolist(), rel=1e-4)
    assert (set(total.locations), set(total.simple), set(total.gaps)) == ({5}, {False}, {0})
    out = shop.crossing("new tea", above=50, cumulative=True)
    assert out.time_q50[0].day == DAYS[204].day
    offer = shop.scenario({"date": DAYS[203], "sku": "new tea", "price": 8}, "new tea")["mean"]
    assert offer[3] == pytest.approx(offer[6], rel=0.2)
    far = shop.forecast(where={"category": "tea"}, horizon="3y").pivot(
        index="time", columns="sku", values="mean"
    )
    far = far[-10:]  # in weeks
    assert far.pop("new tea").tolist() == pytest.approx(far.mean(axis=1).tolist(), rel=1e-3)
    assert len(shop.past("new tea")) == 14


def test_the_others_are_forecast_as_without_it_and_its_first_sale_makes_it_one_of_them():
    sales = catalogue().query("date >= '2024-07-05'")
    with pytest.warns(UserWarning, match="forecast from their peers: 1"):
        rows = lagcast.forecast(sales, known_ahead="price")
    without = lagcast.forecast(sales.query("sku != 'new tea'"), known_ahead="price")
    assert rows.query("sku != 'new tea'").q90.tolist() == without.q90.tolist()
    sold = pd.concat([sales, pd.DataFrame({"date": DAYS[197:200], "sku": "new tea", "units": 900})])
    assert lagcast.forecast(sold, 1, known_ahead="price", where="sku:new tea")["mean"][0] > 800


def test_inputs_that_never_had_readings_are_no_new_product():
    sales = catalogue().query("date >= '2024-07-01'")
    idle = sales.query("sku == 'tea 16'").assign(sku="never sold", units=np.nan)
    (model := lagcast.Forecaster(known_ahead="price")).observe(pd.concat([sales, idle]))
    assert "never sold" not in set(model.forecast().sku)
