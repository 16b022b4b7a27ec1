"""The rows of an excluded time stay, and the model does not learn from them."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import lagcast
from tests.library.shops import readings, shop_sales
from tests.support.commands import lagcast as command

SALES = shop_sales()  # to 14 May
STRIKE = SALES.date.between("2024-05-06", "2024-05-14") & (SALES.shop == 7)
STRUCK = SALES.assign(units=SALES.units.where(~STRIKE, 1))
TABLE = pd.DataFrame({"from": ["2024-05-06"], "to": "2024-05-14", "shop": 7, "note": "strike"})


def level(forecast):
    """Of shop 7, which usually sells 64 a day."""
    return forecast.query("shop == 7")["mean"].sum() / forecast.time.nunique()


def test_the_model_forgets_a_strike_and_the_rows_stay(model):
    model.observe(STRUCK)
    model.refit()
    before = model.history(), model.total(period="1mo").observed, model.observations()
    assert level(model.forecast()) < 40
    model.exclude("2024-05-06", date(2024, 5, 14), where={"shop": 7}, note="strike")
    model.observe(STRUCK)
    model.refit()
    assert level(model.forecast()) == pytest.approx(64, rel=0.12)
    assert_frame_equal(model.history(), before[0])
    assert model.total(period="1mo").observed.equals(before[1])
    may = model.total(period="1mo", end="2024-05").iloc[0]
    assert may["mean"] - may.observed == pytest.approx(model.forecast(end="2024-05")["mean"].sum())
    assert_frame_equal(model.observations(), before[2])
    assert set(model.past("7/tea", start="2024-05-06", end="2024-05-14").actual) == {1}
    assert not len(model.anomalies(where={"shop": 7}, start="2024-05-06"))
    model.delete_exclusion(model.exclusions().id[0])
    assert level(model.forecast()) < 40


def test_nothing_of_what_is_excluded_reaches_a_forecast():
    forecasts = []
    for value in 1, 1000:
        model = lagcast.Forecaster()
        model.observe(SALES.assign(units=SALES.units.where(~STRIKE, value)))
        model.refit()
        model.set_exclusions(TABLE)
        forecasts.append(model.forecast(horizon=1100))
    assert_frame_equal(*forecasts)


def test_the_table_comes_back_as_it_can_be_sent(model, tmp_path):
    model.observe(SALES[:60])
    (path := tmp_path / "exclusions.csv").write_text(
        "From;To;Location;Product;Note\n13.01.2024;14.01.2024;;tea;=fair\n02.01.2024;;12/rice;;\n"
    )
    model.set_exclusions(path)
    listed = model.exclusions()
    assert listed[["from", "to"]].apply(lambda times: times.dt.day).values.tolist() == [
        [2, 2],
        [13, 14],
    ]
    assert model.exclusions("7/tea").note.tolist() == ["=fair"]
    model.set_exclusions(listed.drop(columns="shop").assign(product=[None, "tea"]))
    model.exclude("2024-01-02", location="12/rice")
    assert_frame_equal(model.exclusions(), listed)
    model.configure(timezone="America/New_York")
    assert model.exclusions().to.dt.day.tolist() == [2, 14]
    model.delete_observations(start="2024-01-10")
    model.delete_observations("12/rice")
    assert model.exclusions().note.tolist() == ["=fair"]
    model.set_exclusions([])
    assert not len(model.exclusions())


def test_they_keep_their_dates_in_another_zone_and_go_with_what_is_deleted(model):
    model.observe(SALES)
    model.exclude("2024-05-01", location="7/tea", note="of tea")
    model.exclude("2024-05-03", "2024-05-04", note="early")
    model.exclude("2024-05-10", note="late")
    model.configure(timezone="America/Chicago")
    assert model.exclusions()["from"].dt.day.tolist() == [1, 3, 10]
    model.delete_observations(start="2024-05-09", end="2024-05-11")  # to be sent again
    model.delete_observations("7/tea")
    assert model.exclusions().note.tolist() == ["early", "late"]
    model.delete_observations(end="2024-05-06")
    assert model.exclusions().note.tolist() == ["late"]


def test_a_date_is_all_of_its_hours():
    model = lagcast.Forecaster(timezone="Europe/Berlin")
    model.observe(readings({"a": np.arange(15.0)}))
    for day in "2024-01-01", pd.Timestamp("2024-01-01"):
        model.set_exclusions(pd.DataFrame({"from": [day], "to": [day]}))
        assert (model.exclusions().to[0].hour, model.exclusions()["from"][0].hour) == (23, 0)
    assert model.forecast()["mean"].notna().all()  # it has no other readings, so it keeps these


def test_a_bad_row_is_named_and_changes_nothing(model, refused):
    model.observe(SALES[:60])
    model.exclude("2024-01-03")
    for field, cause, row in [
        ("from", "later than 'to'", {"to": "2024-01-01"}),
        ("to", "not a time|not a date", {"to": "soon"}),
        ("location", "no series has the location '7/te'", {"location": "7/te"}),
        ("colour", "a column may be one of", {"colour": "red"}),
        ("variable", "is not forecast", {"variable": "price"}),
        ("note", "at most 1,000", {"note": "x" * 1001}),
    ]:
        with refused(field, f"row 2.*({cause})"):
            model.set_exclusions([{"from": "2024-01-02"}, {"from": "2024-01-05"} | row])
    assert model.exclusions()["from"].dt.day.tolist() == [3]


def test_one_call_and_the_command_take_them_too(tmp_path):
    assert level(lagcast.forecast(STRUCK, 7, exclusions=TABLE)) > 55
    found = lagcast.backtest(STRUCK, 2, origins=["2024-05-12"], exclusions=TABLE).forecasts
    assert level(found) > 50 and set(found.query("shop == 7").actual) == {1}
    for name, table in {"sales": STRUCK, "strike": TABLE}.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    files = tmp_path / "sales.csv", "--exclusions", tmp_path / "strike.csv"
    command("forecast", *files, "--where", "shop:7", "--output", tmp_path / "out.csv")
    assert level(pd.read_csv(tmp_path / "out.csv").assign(shop=7)) > 55
