"""Publishing a forecast, overriding it, and keeping someone else's."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import lagcast
from lagcast import limits
from tests.library.shops import readings, shop_sales

SALES = shop_sales(163)  # to 11 June
ORIGIN = "2024-05-14"
NUMBERS = ["mean", "q10", "q50", "q90"]


def between(first, last):
    return SALES[SALES.date.between(first, last)]


@pytest.fixture
def planned(model):
    """With the plan "weekly", from 15 to 28 May."""
    model.configure(horizon=14)
    model.observe(between("2024", ORIGIN))
    model.refit()
    model.publish("weekly")
    return model


def total(model, **query):
    return model.total(plan="weekly", over_steps=True, **query).iloc[0]


def test_a_published_forecast_stays_as_it_was(planned):
    served, plan = planned.forecast(), planned.forecast(plan="weekly")
    assert_frame_equal(plan.drop(columns="original"), served)
    assert plan.original.equals(plan["mean"])
    totals = planned.total(plan="weekly", group_by="shop", period="1w")
    planned.observe(between("2024-05-15", "2024-05-21").assign(units=500))
    planned.refit()
    assert_frame_equal(planned.forecast(plan="weekly"), plan)
    assert_frame_equal(planned.total(plan="weekly", group_by="shop", period="1w"), totals)
    assert planned.forecast(plan="weekly", horizon=2).time.dt.day.unique().tolist() == [15, 16]


@pytest.mark.parametrize(
    "query",
    [
        {},
        {"group_by": "shop", "period": "1w", "end": "2024-05-21"},
        {"start": "2024-05-10", "end": "2024-05-25", "over_steps": True, "aggregate": "mean"},
    ],
)
def test_its_totals_are_those_that_were_served(planned, query):
    served, plan = planned.total(**query), planned.total(plan="weekly", **query)
    exact = served.columns.difference(["q10", "q50", "q90"], sort=False)
    assert_frame_equal(plan[exact], served[exact])
    assert ((plan.q90 - plan.q10) / (served.q90 - served.q10)).between(0.6, 1.6).all()


def test_overrides_change_just_what_they_name_and_totals_follow(planned):
    before = planned.forecast(plan="weekly")
    fair = {"where": {"shop": 7}, "start": "2024-05-18", "end": "2024-05-19"}
    made = planned.override("weekly", **fair, factor=1.5, note="=a fair")
    after = planned.forecast(plan="weekly")
    named = (before.shop == 7) & before.time.dt.day.isin([18, 19])
    assert np.allclose(after[NUMBERS], before[NUMBERS].mul(np.where(named, 1.5, 1), axis=0))
    assert after.original.equals(before["mean"])
    assert made["change"] == pytest.approx(before["mean"][named].sum() / 2)
    assert total(planned)["mean"] - total(planned).original == pytest.approx(made["change"])

    planned.override("weekly", where={"product": "tea"}, add=300)
    tea, later = after["product"] == "tea", planned.forecast(plan="weekly")
    growth = 1 + 300 / after["mean"][tea].sum()
    assert np.allclose(later["mean"], after["mean"] * np.where(tea, growth, 1))
    planned.override("weekly", "7/tea", start="2024-05-18", end="2024-05-24", value=100)
    week = {"location": "7/tea", "start": "2024-05-18", "end": "2024-05-24"}
    assert total(planned, **week)["mean"] == pytest.approx(100)
    now = planned.forecast(plan="weekly")
    assert ((0 <= now.q10) & (now.q10 <= now["mean"]) & (now["mean"] <= now.q90)).all()

    listed = planned.overrides("weekly")
    assert listed[["where", "factor", "note"]].iloc[0].tolist() == ["shop:7", 1.5, "=a fair"]
    assert listed[["from", "to"]].iloc[0].dt.day.tolist() == [18, 19]
    planned.take_back("weekly", made["id"])
    assert total(planned, **week)["mean"] == pytest.approx(100)
    for override in listed.id[1:]:
        planned.take_back("weekly", override)
    assert_frame_equal(planned.forecast(plan="weekly"), before)


def test_a_value_for_a_period_that_has_begun_includes_what_was_observed(planned):
    planned.override("weekly", start="2024-W20", end="2024-W20", value=2000)
    week = planned.total(plan="weekly", period="1w").iloc[0]
    assert week["mean"] == pytest.approx(2000)
    assert week.observed == between("2024-05-13", ORIGIN).units.sum()


def test_overrides_carry_over_and_earlier_editions_stay(planned):
    planned.override("weekly", "7/tea", end="2024-05-16", factor=2)
    planned.override("weekly", "7/rice", start="2024-05-20", end="2024-05-25", add=600)
    planned.override("weekly", "12/tea", start="2024-05-27", end="2024-06-02", factor=0)
    first = planned.past(plan="weekly")
    planned.observe(between("2024-05-15", "2024-05-21"))
    assert planned.publish("weekly")["overrides"] == 2
    second, carried = planned.forecast(plan="weekly"), planned.overrides("weekly").iloc[3:]
    assert carried.carried.all()
    spent = (first["mean"] - first.original)[
        (first.location == "7/rice") & (first.time.dt.day < 22)
    ]
    assert carried.change.iloc[0] == pytest.approx(600 - spent.sum())
    assert (second["mean"][second.location == "12/tea"] == 0).sum() == 7
    planned.take_back("weekly", carried.id.iloc[1])
    assert (planned.forecast(plan="weekly")["mean"] > 0).all()
    assert_frame_equal(planned.past(plan="weekly", origin=ORIGIN)[NUMBERS], first[NUMBERS])
    assert planned.plans()[["plan", "editions", "overrides"]].values.tolist() == [["weekly", 2, 1]]
    planned.delete_plan("weekly", before="2024-05-21")
    assert planned.plans("weekly").origin.dt.day.tolist() == [21]


def test_publishing_again_replaces_only_the_chosen_series(planned):
    planned.override("weekly", "12/tea", factor=2)
    receipt = planned.publish("weekly", where={"shop": 7}, horizon=7, quantile=0.95)
    assert (receipt["rows"], receipt["replaced"], receipt["overrides"]) == (14, 28, 1)
    plan = planned.forecast(plan="weekly", quantile=0.95)
    assert plan.groupby("shop").q95.agg(["size", "count"]).values.tolist() == [[14, 14], [28, 0]]
    assert np.allclose(plan["mean"], plan.original * np.where(plan.location == "12/tea", 2, 1))


def test_bad_requests_name_their_cause_and_change_nothing(planned, refused):
    before = planned.forecast(plan="weekly")
    for field, cause, asked in [
        (None, "one of factor, add and value", {}),
        (None, "one of factor, add and value", {"factor": 1, "add": 2}),
        ("factor", "greater than or equal to 0", {"factor": -1}),
        ("factor", "too large", {"factor": 1e308}),
        ("add", "number", {"add": float("inf")}),
        ("add", "below 0", {"add": -1e6}),
        ("value", "below 0", {"value": -5}),
        ("location", "no location '7/te'", {"location": ["7/tea", "7/te"], "factor": 2}),
        ("where", "no location has", {"where": {"shop": 8}, "factor": 2}),
        ("from", "runs from 2024-05-15", {"start": "2024-06-01", "end": "2024-06-02", "add": 1}),
        ("to", "past the plan's end", {"end": "2024-05", "value": 9000}),
        ("note", "at most 1000", {"factor": 2, "note": "x" * 1001}),
    ]:
        with refused(field, cause):
            planned.override("weekly", **asked)
    for field, cause, ask in [
        ("plan", "there are 'weekly'", lambda: planned.override("monthly", factor=2)),
        ("plan", "choose another", lambda: planned.publish("lagcast")),
        ("plan", "up to 64", lambda: planned.publish("a?b")),
        ("plan", "was published", lambda: planned.set_plan("weekly", SALES)),
        ("horizon", "1,000 steps", lambda: planned.publish("far", horizon=1001)),
        ("id", "no override", lambda: planned.take_back("weekly", "x")),
        ("quantile", "no q95", lambda: planned.total(plan="weekly", quantile=0.95)),
    ]:
        with refused(field, cause):
            ask()
    assert_frame_equal(planned.forecast(plan="weekly"), before)
    assert (len(planned.plans()), len(planned.overrides("weekly"))) == (1, 0)


def test_an_amount_is_spread_evenly_where_values_give_no_proportions(refused):
    model, random = lagcast.Forecaster(horizon=4), np.random.default_rng(0)
    frame = readings({"a": random.normal(-3, 1, 15), "b": random.normal(5, 1, 15)})
    model.observe(frame.assign(other=1.0))
    model.publish("p")
    with refused("variable", "one variable"):
        model.override("p", add=8)
    model.override("p", variable="value", add=-8)
    plan = model.forecast(variable="value", plan="p")
    assert np.allclose(plan["mean"], plan.original - 1)


def test_subtotals_and_silent_series_stay_out_of_a_plans_totals():
    values = pd.DataFrame(
        np.random.default_rng(0).poisson(50, (90, 3)), columns=[*"abc"], dtype=float
    )
    values.loc[20:, "c"] = np.nan
    model = lagcast.Forecaster()
    model.observe(readings(values.assign(Total=values.sum(axis=1)), "1D"))
    model.publish("p")
    model.override("p", value=1000)
    whole = model.total(plan="p", over_steps=True).iloc[0]
    assert (whole.locations, whole["mean"]) == (2, pytest.approx(1000))
    for plan in "p", None:
        assert set(model.forecast(plan=plan, in_totals=True).location) == {"a", "b"}


AHEAD = between("2024-05-15", "2024-05-28")
BY_DAY = AHEAD.assign(date=AHEAD.date.dt.strftime("%Y-%m-%d"))
LAYOUTS = {
    "as the observations": AHEAD,
    "under another name": AHEAD.rename(columns={"units": "Budget"}),
    "beside the outcome": AHEAD.assign(Forecast=AHEAD.units, units=0),
    "dates as columns": BY_DAY.pivot(
        index=["shop", "product"], columns="date", values="units"
    ).reset_index(),
    "as other libraries write it": pd.DataFrame(
        {"unique_id": AHEAD.shop.astype(str) + "/" + AHEAD["product"], "ds": AHEAD.date}
    ).assign(cutoff=pd.Timestamp(ORIGIN), AutoETS=AHEAD.units),
}


def test_someone_elses_forecast_comes_in_any_layout(model, tmp_path):
    model.observe(between("2024", ORIGIN))
    (path := tmp_path / "plan.csv").write_text(
        AHEAD.assign(units=AHEAD.units + 0.0, origin="14.05.2024").to_csv(
            sep=";", decimal=",", index=False, date_format="%d.%m.%Y"
        )
    )
    expected = AHEAD.sort_values(["shop", "product", "date"]).units.tolist()
    for name, table in {**LAYOUTS, "saved in Germany": path}.items():
        receipt = model.set_plan(name, table)
        assert (receipt["rows"], receipt["series"], receipt["notes"]) == (56, 4, []), name
        plan = model.forecast(plan=name).sort_values(["shop", "product", "time"])
        assert plan["mean"].tolist() == expected, name
    assert model.status()["observations"] == 135 * 4 and len(model.layouts()) == 1


def test_a_plan_can_be_downloaded_and_sent_back_with_its_origins(planned):
    planned.observe(between("2024-05-15", "2024-05-21"))
    planned.publish("weekly")
    every = planned.past(plan="weekly")
    planned.set_plan("copy", every)
    same = every.columns.drop("source")
    assert_frame_equal(planned.past(plan="copy")[same], every[same])
    assert (planned.total(plan="copy").q10 < planned.total(plan="copy")["mean"]).all()


def test_an_upload_replaces_its_own_times_and_says_what_it_left_out(model, refused):
    model.observe(between("2024", ORIGIN))
    model.set_plan("theirs", AHEAD)
    later = between("2024-05-22", "2024-06-04").assign(units=1).replace({"shop": {12: 13}})
    receipt = model.set_plan("theirs", later)
    assert receipt["replaced"] == 28 and "'13/rice', '13/tea'" in receipt["notes"][0]
    assert model.total(plan="theirs").locations.tolist() == [4] * 7 + [2] * 14
    for field, cause, table in [
        (None, "no value of this stream's series", later[later.shop == 13]),
        ("origin", "has no origins", AHEAD.assign(origin=ORIGIN)),
        ("origin", "last step whose reading was known", AHEAD.assign(origin="2024-05-15")),
        ("units", "not a number", AHEAD.assign(units=["1"] * 55 + ["many"])),
    ]:
        with refused(field, cause):
            model.set_plan("theirs", table)


def test_sums_by_month_must_be_called_that(model, refused):
    model.observe(between("2024", ORIGIN))
    months = pd.DataFrame({"date": ["2024-04", "2024-05"], "shop": 7, "product": "tea"})
    with refused("period", "30 steps of 1d apart"):
        model.set_plan("budget", months.assign(units=[600, 930]))
    model.set_plan("budget", months.assign(units=[600, 930]), period="1mo")
    assert model.forecast(plan="budget", period="1mo")["mean"].tolist() == [600, 930]
    # May so far: 14 days at 30, as one sum.
    may = model.accuracy(plan="budget", start="2024-05").set_index("plan").loc["budget"]
    sold = between("2024-05", ORIGIN).query("shop == 7 and product == 'tea'").units.sum()
    assert (may["count"], may.mae) == (1, pytest.approx(abs(sold - 420)))


def test_a_plan_outlasts_corrections_and_goes_with_its_series(planned):
    planned.override("weekly", where={"shop": 12}, factor=2)
    planned.override("weekly", ["7/tea", "12/tea"], add=50)
    before = planned.forecast(plan="weekly")
    planned.delete_observations(start="2024-05-10")
    assert_frame_equal(planned.forecast(plan="weekly"), before)
    planned.delete_observations("12/tea")
    assert len(planned.overrides("weekly")) == 2
    planned.delete_observations(where={"shop": 12})
    assert_frame_equal(
        planned.forecast(plan="weekly"), before[before.shop == 7].reset_index(drop=True)
    )
    assert planned.overrides("weekly").location.tolist() == ["7/tea"]
    planned.delete_observations(everything=True)
    planned.observe(between("2024", ORIGIN))
    assert not len(planned.plans())


def test_retention_takes_a_plans_old_rows(planned):
    planned.override("weekly", end="2024-05-16", factor=2)
    planned.observe(between("2024-05-15", "2024-06-11"))
    planned.configure(retention="21d", confirm=True)
    oldest = planned.observations().time.min()
    assert planned.past(plan="weekly").time.min() == oldest == planned.plans().time[0]
    assert not len(planned.overrides("weekly"))


def test_a_plan_keeps_its_dates_in_another_zone(planned):
    planned.override("weekly", start="2024-05-18", end="2024-05-18", factor=0)
    before = planned.forecast(plan="weekly")
    planned.configure(timezone="America/New_York")
    planned.override("weekly", factor=3)
    planned.take_back("weekly", planned.overrides("weekly").id[1])
    after = planned.forecast(plan="weekly")
    for name in "origin", "time":
        assert after[name].dt.tz_localize(None).equals(before[name].dt.tz_localize(None))
    assert after["mean"].equals(before["mean"])


@pytest.mark.parametrize(
    ("limit", "most"),
    [("MAX_PLANS", 1), ("MAX_EDITIONS", 1), ("MAX_PLAN_ROWS", 50), ("MAX_EDITION_ROWS", 30)],
)
def test_past_a_limit_nothing_is_stored(monkeypatch, refused, limit, most):
    model = lagcast.Forecaster()
    model.observe(between("2024", "2024-01-10"))
    model.publish("short", horizon=7)
    monkeypatch.setattr(limits, limit, most)
    with refused(None, f"limit of {most}"):
        model.publish("long", horizon=8)
    assert model.plans().plan.tolist() == ["short"]
