"""What inputs and the calendar do to a series, on tables whose true effects are known."""

import holidays
import numpy as np
import pandas as pd
import pytest

import lagcast
from lagcast_core.holidays import holidays_of, is_region


@pytest.fixture(params=range(2))
def random(request):
    return np.random.default_rng(request.param)


def days(count, start="2024-01-01"):
    return pd.date_range(start, periods=count)


def rows(times, ahead=0, **columns):
    """From steps x locations arrays. `y` is not known for the last `ahead` steps."""
    shape = np.reshape(columns["y"], (len(times), -1)).shape
    flat = {
        name: np.broadcast_to(np.reshape(x, (len(times), -1)), shape).ravel()
        for name, x in columns.items()
    }
    names = np.tile([f"s{k:03}" for k in range(shape[1])], len(times))
    table = pd.DataFrame({"time": times.repeat(shape[1]), "location": names, **flat})
    return table.assign(y=table.y.where(table.time <= times[-1 - ahead]))


def fitted(table, horizon=14, places=None, **settings):
    inputs = list(table.columns.drop(["time", "location", "y"]))
    model = lagcast.Forecaster(
        horizon=horizon, known_ahead=inputs or None, frames="pandas", **settings
    )
    model.observe(table)
    if places is not None:
        model.set_locations(places)
    return model


def wide(answer, column="mean"):
    return answer.pivot(index="time", columns="location", values=column).to_numpy()


def forecast(table, horizon=14, column="mean", **settings):
    return wide(fitted(table, horizon, **settings).forecast(), column)


# Inputs


@pytest.fixture(scope="module")
def shops():
    """Tea and coffee at their usual price or a quarter off. The last shop has had no offer."""
    random, usual = np.random.default_rng(0), np.array([3, 6, 3, 6, 3.5, 7])
    share = np.where(random.random((60, 6)) < [0.2, 0.2, 0.2, 0.2, 0, 0], 0.75, 1).repeat(7, 0)
    share[-14:] = 1
    return fitted(
        rows(days(420), 14, y=random.poisson(40 * share**-1.5), price=usual * share)
    ), usual


def at_price(model, prices):
    plan = rows(days(420)[-14:], y=np.tile(prices, (14, 1))).rename(columns={"y": "price"})
    return model.scenario(plan)


def test_a_dearer_product_sells_less_also_where_its_price_has_never_changed(shops):
    model, usual = shops
    sales = np.array(
        [wide(at_price(model, usual * x)).mean(0) for x in (0.75, 0.9, 1, 1.1, 1.25, 1.5)]
    )
    assert (np.diff(sales, axis=0) < 0).all()
    np.testing.assert_allclose(sales[0] / sales[2], 0.75**-1.5, rtol=0.12)
    np.testing.assert_allclose(sales[4] / sales[2], 1.25**-1.5, rtol=0.15)


def test_a_price_never_seen_is_named_as_such(shops):
    model, usual = shops
    assert set(at_price(model, usual).basis) == {"model"}
    assert set(at_price(model, 1.25 * usual).basis) == {"inputs_unseen"}
    assert (
        wide(at_price(model, 0.9 * usual), "basis")[0].tolist()
        == ["model"] * 4 + ["inputs_unseen"] * 2
    )


def test_an_effect_is_measured_from_the_usual_price(shops):
    model, usual = shops
    terms = model.explain()
    assert (wide(terms, "reference_price") == usual).all() and terms.effect_price.abs().max() < 1e-6


def test_a_promotion_has_its_effect_on_its_days_alone(random):
    on = random.random((300, 3)) < 0.25
    terms = fitted(rows(days(300), 14, y=random.poisson(100 + 60 * on), promotion=on)).explain()
    np.testing.assert_allclose(wide(terms, "effect_promotion"), 60 * on[-14:], atol=10)
    assert (terms.reference_promotion == 0).all()


def test_text_is_categories_and_its_reference_is_the_commonest(random):
    kind = random.choice(3, 300, p=[0.2, 0.6, 0.2])
    y = np.array([220, 100, 140])[kind]
    terms = fitted(
        rows(days(300), 14, y=random.normal(y, 4), campaign=np.array(["tv", "none", "flyer"])[kind])
    ).explain()
    np.testing.assert_allclose(terms["mean"], y[-14:], rtol=0.06)
    assert set(terms.reference_campaign) == {"none"}


@pytest.mark.parametrize("delay", [2, 11, 30])
def test_an_input_may_act_later(random, delay):
    mail = random.uniform(0, 50, 400)
    y = 200 + 3 * np.roll(mail, delay)
    np.testing.assert_allclose(
        forecast(rows(days(400), 14, y=random.normal(y, 5), mail=mail))[:, 0], y[-14:], rtol=0.05
    )


@pytest.mark.parametrize("told", [True, False], ids=["same shop", "found"])
def test_a_promotion_may_take_from_a_sister_product(random, told):
    on = 1.0 * (random.random((300, 8)) < 0.15)
    y = 50 + 10 * on - 6 * on[:, np.arange(8) ^ 1]
    places = pd.DataFrame({"location": [f"s{k:03}" for k in range(8)], "shop": np.arange(8) // 2})
    got = forecast(rows(days(300), 14, y=random.normal(y), on=on), places=places if told else None)
    assert np.abs(got - y[-14:]).max() < 2


def test_series_may_answer_one_input_in_opposite_ways(random):
    heat = random.normal(15, 5, 300)
    y = 100 + np.outer(heat - 15, [3, -3, 2, -2])
    assert (
        np.abs(forecast(rows(days(300), 14, y=random.normal(y, 2), heat=heat)) - y[-14:]).max() < 5
    )


def test_useless_inputs_do_little_harm(random):
    useless = {f"x{k}": random.standard_normal(114) for k in range(10)}
    assert (
        np.std(forecast(rows(days(114), 14, y=random.normal(100, 5, 114), **useless)) - 100) < 2.5
    )


def test_a_closed_shop_sells_nothing(random):
    is_open = (days(300).day_of_week != 6)[:, None] & (random.random((300, 4)) > 0.03)
    is_open[-7:, 0] = False
    model = fitted(
        rows(days(300), 14, y=is_open * random.normal(6000, 500, (300, 4)), open=is_open)
    )
    answer = model.forecast()
    assert not wide(answer, "q90")[~is_open[-14:]].any() and not wide(answer)[~is_open[-14:]].any()
    np.testing.assert_allclose(wide(answer)[is_open[-14:]], 6000, rtol=0.08)
    assert (model.explain().reference_open == 1).all()


def test_an_effect_grows_with_a_new_level(random):
    on = random.random(300) < 0.2
    y = np.where(np.arange(300) < 230, 100, 300) * (1 + 0.5 * on)
    np.testing.assert_allclose(
        forecast(rows(days(300), 14, y=y * random.normal(1, 0.03, 300), on=on))[:, 0],
        y[-14:],
        rtol=0.1,
    )


def test_an_absurd_value_of_an_input_spoils_nothing(random):
    heat = random.uniform(10, 30, 300)
    y = 100 + 5 * heat
    heat[100] = 3.4e38
    np.testing.assert_allclose(
        forecast(rows(days(300), 14, y=random.normal(y, 2), heat=heat))[:, 0], y[-14:], rtol=0.05
    )


def test_a_price_posted_once_a_week_holds_for_the_week(random):
    price = random.choice([2.0, 3.0], 44).repeat(7)
    y, posted = 200 - 40 * price, np.where(np.arange(308) % 7, np.nan, price)
    answer = fitted(rows(days(308), 14, y=random.normal(y, 3), price=posted)).forecast()
    np.testing.assert_allclose(answer["mean"], y[-14:], rtol=0.06)
    assert set(answer.basis) == {"model"}


# Inputs that were not posted


def test_when_the_plan_runs_out_sundays_stay_closed_and_the_rows_say_so(random):
    is_open = (days(308).day_of_week != 6)[:, None] & (
        (random.random((308, 3)) > 0.03) | (np.arange(308) > 294)[:, None]
    )
    answer = fitted(
        rows(days(308), 7, y=is_open * random.normal(1000, 80, (308, 3)), open=is_open)
    ).forecast()
    assert wide(answer)[13].max() < 70
    np.testing.assert_allclose(wide(answer)[7:13], 970, rtol=0.1)
    assert wide(answer, "basis")[:, 0].tolist() == ["model"] * 7 + ["inputs_forecast"] * 7


def test_an_input_that_is_not_posted_widens_the_interval_by_what_it_may_do(random):
    heat = random.normal(20, 5, 407)
    table = rows(days(407), 7, y=random.normal(100 + 8 * heat, 3), heat=heat)
    posted, unposted = (fitted(given, 7).forecast() for given in (table, table[:400]))
    assert (posted.q90 - posted.q10).mean() < 15
    assert (unposted.q90 - unposted.q10).mean() == pytest.approx(2.56 * 40, rel=0.25)


# The calendar


def weeks_with(dates, times):
    return np.isin(np.arange(len(times)), times.searchsorted(pd.DatetimeIndex(dates), "right") - 1)


def test_black_friday_in_weekly_sales(random):
    times = pd.date_range("2022-01-03", periods=208, freq="W-MON")
    y = 100 + 300 * weeks_with(["2022-11-25", "2023-11-24", "2024-11-29", "2025-11-28"], times)
    got = forecast(rows(times, 8, y=random.poisson(y[:, None], (208, 5))), 8, holidays="US")
    np.testing.assert_allclose(got.mean(1), y[-8:], rtol=0.15)


@pytest.mark.parametrize("step", ["W-MON", "MS"])
def test_easter_moves_and_needs_no_setting(random, step):
    times = pd.date_range("2012-01-02", "2024-06-01", freq=step)
    y = 1000 + 400 * weeks_with(
        [pd.Timestamp(year, 1, 1) + pd.offsets.Easter() for year in range(2012, 2025)], times
    )
    ahead = int((times > "2024-02-15").sum())
    np.testing.assert_allclose(
        forecast(rows(times, ahead, y=random.normal(y, 15)), ahead)[:, 0], y[-ahead:], rtol=0.1
    )


def test_a_feast_of_several_days_follows_its_regions_calendar(random):
    times = pd.date_range("2020-01-01", "2024-02-25")
    starts = pd.to_datetime(["2020-01-25", "2021-02-12", "2022-02-01", "2023-01-22", "2024-02-10"])
    feast = np.any([(times >= start) & (times < start + pd.Timedelta("6D")) for start in starts], 0)
    y = np.where(feast, 300, 1000)
    got = forecast(rows(times, 21, y=y * random.normal(1, 0.03, len(y))), 21, holidays="CN")
    np.testing.assert_allclose(got[:, 0], y[-21:], rtol=0.2)


@pytest.mark.parametrize("label", ["MS", "ME"])
def test_a_month_counts_its_working_days(random, label):
    edges = pd.date_range("2014-01", periods=133, freq="MS").values.astype("datetime64[D]")
    y = 100 * np.busday_count(edges[:-1], edges[1:])
    times = pd.date_range("2014-01", periods=132, freq=label)
    np.testing.assert_allclose(
        forecast(rows(times, 12, y=y * random.normal(1, 0.01, 132)), 12)[:, 0], y[-12:], rtol=0.03
    )


@pytest.mark.parametrize(("products", "repeated"), [(100, True), (2, False)])
def test_a_peak_seen_once_is_repeated_if_many_products_showed_it(random, products, repeated):
    times = pd.date_range("2023-02-06", periods=101, freq="W-MON")
    season = 1 + 3 * ((times.month == 12) & (times.day < 22))
    model = fitted(rows(times, 8, y=random.poisson(20 * season[:, None], (101, products))), 8)
    assert bool(model.model()["effects"]) == repeated
    if repeated:
        np.testing.assert_allclose(wide(model.forecast()).mean(1), 20 * season[-8:], rtol=0.2)


def test_a_storm_in_one_of_two_years_is_not_repeated(random):
    times = days(800, "2022-01-01")
    y = random.normal(100, 3, (800, 30)) - 60 * (times == "2023-03-06")[:, None]
    assert forecast(rows(times, 14, y=y)).min() > 90


def test_shops_that_close_on_holidays_sell_nothing_on_the_next(random):
    times = days(500, "2024-01-22")
    closed = np.array([day in holidays.country_holidays("DE") for day in times])
    got = forecast(
        rows(times, 14, y=random.poisson(40, (500, 2)) * ~closed[:, None]), holidays="DE"
    )
    assert closed[-14:].any() and not got[closed[-14:]].any() and got[~closed[-14:]].min() > 30


def test_every_region_of_the_holidays_package_is_taken():
    countries = holidays.list_supported_countries()
    parts = [f"{country}-{part}" for country, own in countries.items() for part in own]
    assert all(map(is_region, [*countries, *parts, *holidays.list_supported_financial()]))
    assert is_region("de-augsburg") and is_region("US-California") and not is_region("DE-XX")
    assert sum(map(len, holidays_of("SE", 2024, 2024).values())) < 20  # no Sundays
