"""The miss report: plans beside lagcast's own forecast and seasonal naive."""

import numpy as np
import pandas as pd
import pytest

import lagcast
from tests.library.conftest import opened
from tests.library.shops import shop_sales

SALES = shop_sales(161)  # to Sunday 9 June
ORIGINS = pd.date_range("2024-05-19", periods=3, freq="7D")
KEYS = ["time", "shop", "product"]


@pytest.fixture(scope="module", params=["library", "service"])
def cycles(request):
    """Three weekly plans of 14 days, each with an override that does harm; and a rival's."""
    with opened(request.param, request) as model:
        model.configure(horizon=14)
        for origin in ORIGINS:
            model.observe(SALES[SALES.date <= origin])
            model.refit()
            model.publish("weekly")
            model.override(
                "weekly", where={"shop": 7}, end=str(origin.date() + pd.Timedelta("7D")), factor=2
            )
        model.observe(SALES.drop(SALES.index[-1]))
        model.refit()
        rival = SALES[SALES.date > "2024-05-22"]
        model.set_plan("rival", rival.assign(units=rival.units * 0.9))
        yield model


def wape(rows, name="mean"):
    return (rows[name] - rows.actual).abs().sum() / rows.actual.sum()


def newest(model, plan):
    return model.past(plan=plan).dropna(subset="actual").drop_duplicates(KEYS, keep="last")


def test_each_cell_counts_once_with_its_newest_edition(cycles):
    cells = newest(cycles, "weekly")
    report = cycles.accuracy(plan="weekly", by="shop").set_index(["shop", "plan"])
    assert report.loc[7].index.tolist() == ["weekly", "lagcast", "seasonal_naive"]
    for shop, rows in cells.groupby("shop"):
        plan, own = report.loc[shop, "weekly"], report.loc[shop, "lagcast"]
        assert (plan["count"], plan.actual) == (len(rows), rows.actual.sum())
        assert plan.wape == pytest.approx(wape(rows))
        assert plan.bias == pytest.approx(rows["mean"].sum() / rows.actual.sum() - 1)
        assert plan.coverage == pytest.approx(rows.actual.between(rows.q10, rows.q90).mean())
        assert plan.original_wape == own.wape == pytest.approx(wape(rows, "original"))
        assert plan.overridden == (len(rows) if shop == 7 else 0)
    assert report.wape[7, "weekly"] > 3 * report.wape[7, "lagcast"]
    week_before = SALES.assign(time=(SALES.date + pd.Timedelta("7D")).dt.tz_localize("UTC"))
    naive = cells.merge(week_before, on=KEYS).query("shop == 7")
    assert report.wape[7, "seasonal_naive"] == pytest.approx(wape(naive, "units"))


def test_several_plans_are_scored_on_the_cells_that_all_have(cycles):
    report = cycles.accuracy(plan=["rival", "weekly"]).set_index("plan")
    assert report["count"].tolist() == [18 * 4 - 1] * 4 and report.actual.nunique() == 1
    assert report.loc["rival", ["wape", "bias"]].tolist() == pytest.approx([0.1, -0.1])
    assert np.isnan(report.coverage["rival"])
    alone = cycles.accuracy(plan="rival").set_index("plan")
    assert alone.wape["lagcast"] == pytest.approx(report.wape["lagcast"], rel=1e-6)


def test_it_goes_down_to_periods_series_and_days(cycles, refused):
    weeks = cycles.accuracy(plan="weekly", period="1w").query("plan == 'weekly'")
    assert weeks.time.dt.day.tolist() == [20, 27, 3] and weeks["count"].tolist() == [28, 28, 27]
    days = cycles.accuracy("7/tea", plan="weekly", by="time", start="2024-W22", end="2024-W22")
    cells = newest(cycles, "weekly").query("location == '7/tea'").iloc[7:14]
    assert days.query("plan == 'weekly'").forecast.tolist() == cells["mean"].tolist()
    later = cycles.accuracy(plan="weekly", by="horizon", lead="8d").query("plan == 'weekly'")
    assert later.horizon.tolist() == list(range(8, 15)) and not later.overridden.any()
    assert not len(cycles.accuracy(plan="weekly", start="2024-07-01"))
    for field, asked in [("by", {"by": "colour"}), ("plan", {"plan": ["weekly", "other"]})]:
        with refused(field):
            cycles.accuracy(**asked)


def test_a_series_is_judged_by_all_its_past_forecasts(cycles):
    rows = cycles.past("12/tea", start="2024-04").dropna(subset="actual")
    scores = cycles.accuracy("12/tea", by="product", start="2024-04").set_index("source")
    served = rows[rows.source == "served"]
    assert scores["count"].sum() == len(rows) > len(served) == scores["count"]["live"]
    assert scores.wape["live"] == pytest.approx(wape(served))


@pytest.mark.parametrize("plan", [None, "weekly"])
def test_past_totals_are_the_sums_of_past_rows(cycles, plan):
    rows, totals = cycles.past(plan=plan), cycles.past(plan=plan, group_by="shop", period="1w")
    week = rows.time.dt.tz_localize(None).dt.to_period("W")
    sums = rows.groupby(["origin", rows.shop.astype(str), week])[["mean", "actual", "q90"]].sum(
        min_count=1
    )
    assert np.allclose(totals["mean"], sums["mean"])
    assert np.allclose(totals.actual, sums.actual, equal_nan=True)
    assert (totals["mean"] < totals.q90).all() and (totals.q90.values <= sums.q90.values).all()
    assert totals.gaps.sum() == rows.actual.isna().sum()
    assert not len(cycles.past(plan=plan, group_by="shop", start="2025-01-01"))


def test_a_stream_that_keeps_no_forecasts_is_judged_by_a_sample():
    model = lagcast.Forecaster(past_rows=0)
    model.observe(SALES)
    scores = model.accuracy(by="shop")
    assert scores.source.tolist() == ["held_out"] * 2 and scores.wape.between(0.05, 0.3).all()


def test_a_backtest_scores_a_rival_on_the_cells_that_it_has(refused):
    theirs = SALES[SALES.date.between("2024-05-20", "2024-06-02") & (SALES.shop == 7)]
    theirs = theirs.assign(units=theirs.units * 1.2)
    found = lagcast.backtest(SALES, 7, rival=theirs)
    scored, scores = found.forecasts.dropna(subset=["rival", "actual"]), found.scores.iloc[0]
    assert set(scored.shop) == {7} and scores["count"] == len(scored)
    assert (scores.wape, scores.rival_wape) == pytest.approx((wape(scored), 0.2))
    assert "times the rival's" in found.report

    # A later forecast of the rival's is not known at an earlier origin.
    early, late = theirs.assign(origin="2024-05-19"), theirs.assign(origin="2024-05-22", units=0)
    dated = pd.concat([early, late[late.date > "2024-05-22"]])
    totals = lagcast.backtest(SALES, 7, rival=dated, group_by="shop", over_steps=True).forecasts
    assert totals.origin.dt.day.unique().tolist() == [19, 22]
    assert (totals.rival / totals.actual).dropna().tolist() == pytest.approx([1.2, 0])
    with refused("rival", "none of its times"):
        lagcast.backtest(SALES, 7, rival=theirs.assign(date=theirs.date + pd.Timedelta("365D")))


def test_a_miss_is_split_by_the_input_that_turned_out_otherwise(model, refused):
    random = np.random.default_rng(0)
    sales = shop_sales(289).assign(promo=lambda rows: random.random(len(rows)) < 0.3, rain=0.0)
    ahead = sales.date > "2024-10-08"
    sales = sales.assign(promo=1.0 * (sales.promo | ahead), rain=random.random(len(sales)))
    sales["units"] *= 1 + sales.promo
    model.configure(horizon=7, known_ahead=["promo", "rain"])
    # It is planned for shop 7 only, and then runs in both.
    model.observe(
        sales.assign(
            units=sales.units.mask(ahead), promo=sales.promo.mask(ahead & (sales.shop == 12), 0)
        )
    )
    model.refit()
    model.publish("p")
    model.override("p", "7/tea", add=70)
    model.observe(sales[ahead])
    model.refit()

    rows, past = model.explain(origin="2024-10-08"), model.past(origin="2024-10-08")
    assert np.allclose(rows[["mean", "actual"]], past[["mean", "actual"]])
    terms = rows.loc[:, "mean":"actual"].iloc[:, 1:-1].filter(regex="^(?!effect_)")
    assert np.allclose(terms.sum(axis=1), rows["mean"])
    assert np.allclose(rows.miss, rows.miss_promo + rows.rest) and not rows.miss_rain.any()
    north, south = (
        model.explain(plan="p", where={"shop": shop}, group_by="shop", over_steps=True).iloc[0]
        for shop in (7, 12)
    )
    assert south.miss == pytest.approx(-south.actual / 2, rel=0.25)
    assert south.miss_promo == pytest.approx(south.miss, rel=0.25)
    assert north.override == pytest.approx(70) and abs(north.miss_promo) < 0.1 * north.actual
    assert north.miss == pytest.approx(north.override + north.miss_promo + north.rest)
    for field, asked in [("origin", {"origin": "2023-01-01"}), ("group_by", {"group_by": "shop"})]:
        with refused(field):
            model.explain(**asked)
