"""One call from a data frame to its observations, a forecast or a backtest."""

import inspect
import subprocess
import sys
from typing import get_type_hints

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lagcast
from lagcast import forecast
from lagcast.library.arguments import AllSettings, InputOptions
from lagcast.reading import ReadOptions
from lagcast.settings import READING_SETTINGS, Settings
from lagcast_core.errors import InputError
from tests.library.shops import shop_sales
from tests.support.commands import daily_cycle
from tests.support.published import PUBLISHED, log


def test_a_pandas_index_and_its_zone_come_back():
    long = daily_cycle(120, "ab", tz="Asia/Tokyo")
    result = forecast(
        long.pivot(index="time", columns="location", values="u"), "12h", quantile=[0.995]
    )
    assert result.columns[4:].tolist() == ["mean", "q10", "q50", "q90", "q99.5", "simple", "basis"]
    assert result.location.tolist() == ["a"] * 12 + ["b"] * 12
    assert str(result.time[result["mean"].idxmax()]) == "2024-01-06 08:00:00+09:00"
    assert not result.simple.any()


def test_polars_in_gives_polars_out():
    frame = pl.DataFrame({"round": [1, 2, 3], "who": "007", "score": 4.5})
    result = forecast(frame, 2, time_column="round", location_column="who")
    assert result.select("time", "location", "mean").rows() == [(4, "007", 4.5), (5, "007", 4.5)]


def test_surprises_are_warnings_and_typos_are_errors():
    frame = pd.DataFrame({"time": [1, 2, 3, 900], "value": 4.5})
    with pytest.warns(UserWarning, match="far ahead"):
        assert forecast(frame).origin[0] == 3
    with pytest.raises(InputError, match="no setting 'stpe'; did you mean 'step'"):
        forecast(frame, stpe=1)


SALES = pd.DataFrame(
    {
        "day": pd.date_range("2024-01-01", periods=3).repeat(2),
        "shop": [7, 12] * 3,
        "product": pd.Categorical(["a/b", "tea"] * 3),
        "units": range(6),
    }
)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_read_gives_the_callers_kind_of_frame_with_the_callers_ids(convert):
    read = lagcast.read(frame := convert(SALES))
    assert type(read.observations) is type(read.series) is type(frame)
    table = pa.table(read.observations)
    assert table.column_names == ["time", "location", "shop", "product", "variable", "value"]
    assert table["shop"].to_pylist() == [12, 7] * 3
    assert table["product"].to_pylist() == ["tea", "a/b"] * 3
    assert table["value"].to_pylist() == [1, 0, 3, 2, 5, 4]
    assert read.columns == {
        "day": "time",
        "shop": "location",
        "product": "location",
        "units": "value",
    }
    assert (read.step, pa.table(read.series)["values"].to_pylist()) == ("1d", [3, 3])


def test_read_takes_a_path_and_its_options_read_the_file_again(tmp_path):
    (path := tmp_path / "bank.csv").write_text(PUBLISHED["World Bank"].text())
    read = lagcast.read(str(path))
    assert read.series["Country Code"].to_pylist() == ["ABW", "KOR"]
    assert "59 values of 2 series" in repr(read)
    assert lagcast.read(path, **read.options).observations == read.observations
    by_name = lagcast.read(path, location_column="Country Name")
    assert by_name.ids["location"].to_pylist() == ["Aruba", "Korea, Rep."]


def test_read_takes_an_index_mixed_objects_and_inputs_for_all_locations():
    frame = pd.DataFrame(
        {"sales": [1, "2.5", None], "promo": 1}, pd.period_range("2024-01", periods=3, freq="M")
    )
    read = lagcast.read(frame, known_ahead=["promo"])
    assert read.columns == {"time": "time", "sales": "value", "promo": "known_ahead"}
    assert read.observations.groupby("location").value.sum().to_dict() == {"*": 3, "all": 3.5}
    assert read.step == "1mo"


def test_read_asks_about_a_log_and_refuses_what_is_no_table():
    with pytest.raises(lagcast.InputError, match="to events"):
        lagcast.read(frame := log(trip_id=lambda _, row: row))
    assert lagcast.read(frame, kind="events").observations.value.sum() == len(frame)
    with pytest.raises(TypeError, match="or a data frame"):
        lagcast.read([1, 2])


def test_every_option_and_setting_is_typed():
    assert get_type_hints(InputOptions).keys() == {*ReadOptions.model_fields, *READING_SETTINGS}
    assert get_type_hints(AllSettings).keys() == Settings.model_fields.keys()
    for call in lagcast.forecast, lagcast.backtest, lagcast.Forecaster:
        assert inspect.signature(call).parameters.keys() > Settings.model_fields.keys()


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_a_forecast_is_the_callers_kind_of_frame_with_the_callers_ids(convert):
    result = forecast(frame := convert(SALES), 2)
    assert type(result) is type(frame)
    table = pa.table(result)
    assert table.column_names[:6] == ["origin", "time", "location", "shop", "product", "variable"]
    assert table["shop"].to_pylist() == [12, 12, 7, 7]
    assert pa.table(forecast(frame, 1, group_by="shop"))["shop"].to_pylist() == [12, 7]


def test_a_file_gives_arrow_unless_another_kind_is_asked_for(tmp_path):
    SALES.to_csv(path := tmp_path / "sales.csv", index=False)
    assert forecast(path, 2).to_pandas().equals(forecast(str(path), 2, frames="pandas"))


def test_a_backtest_scores_the_totals_that_happened():
    sales = shop_sales(200)
    origins = ["2024-05-10", pd.Timestamp("2024-06-28")]
    result = lagcast.backtest(
        sales, 7, origins=origins, group_by="shop", period="1mo", quantile=0.95
    )
    rows = result.forecasts
    assert rows.time.dt.month.tolist() == [5, 5, 6, 7, 6, 7]
    happened = sales.groupby([sales.date.dt.month, "shop"]).units.sum()
    over = rows[rows.time.dt.month < 7]
    assert (
        over.actual.tolist()
        == happened[list(zip(over.time.dt.month, over.shop, strict=True))].tolist()
    )
    assert rows.actual.isna().sum() == 2  # July is not over
    (scores,) = result.scores.to_dict("records")
    assert scores["count"] == 4
    assert scores["mae"] == pytest.approx((over["mean"] - over.actual).abs().mean())
    assert scores["q95_coverage"] == (over.actual <= over.q95).mean()
    assert "q95 coverage" in repr(result)


def test_a_backtests_totals_see_nothing_past_their_origin():
    sales, asked = shop_sales(200), {"origins": ["2024-05-10"], "period": "1mo"}
    changed = sales.assign(units=sales.units.where(sales.date <= "2024-05-10", 0))
    before, after = (lagcast.backtest(data, **asked).forecasts for data in (sales, changed))
    pd.testing.assert_frame_equal(before.drop(columns="actual"), after.drop(columns="actual"))
    assert after.actual.equals(after.observed)


def test_the_library_loads_no_server_and_no_plotting():
    code = "import sys, lagcast; print(*sys.modules); from lagcast import *; print(*sys.modules)"
    lines = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    imported, used = (set(line.split()) for line in lines)
    assert imported.isdisjoint({"numpy", "pyarrow", "pydantic"})
    assert used.isdisjoint({"fastapi", "starlette", "uvicorn", "redis", "matplotlib", "pandas"})
