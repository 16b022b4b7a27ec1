"""One call from a data frame to its observations, or to a forecast."""

import subprocess
import sys
from typing import get_type_hints

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lagcast
from lagcast.reading import ReadOptions
from lagcast.readout import ReadArguments
from lagcast_core.errors import InputError
from lagcast_service.local import forecast
from tests.support.commands import daily_cycle
from tests.support.published import PUBLISHED, log


def test_a_pandas_index_and_its_zone_come_back():
    long = daily_cycle(120, "ab", tz="Asia/Tokyo")
    result = forecast(
        long.pivot(index="time", columns="location", values="u"), "12h", quantiles=[0.995]
    )
    assert result.columns[4:].tolist() == ["mean", "q10", "q50", "q90", "q99.5", "simple"]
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
    with pytest.raises(InputError, match="no setting 'stpe'"):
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
    assert read.observations.groupby("location").value.sum().to_dict() == {"*": 3, "sales": 3.5}
    assert read.step == "1mo"


def test_read_asks_about_a_log_and_refuses_what_is_no_table():
    with pytest.raises(lagcast.InputError, match="to events"):
        lagcast.read(frame := log(trip_id=lambda _, row: row))
    assert lagcast.read(frame, kind="events").observations.value.sum() == len(frame)
    with pytest.raises(TypeError, match="expected a path"):
        lagcast.read([1, 2])


def test_every_input_option_is_typed():
    assert get_type_hints(ReadArguments).keys() > ReadOptions.model_fields.keys()


def test_the_library_loads_no_server_and_no_plotting():
    code = "import sys, lagcast; print(*sys.modules); lagcast.read; print(*sys.modules)"
    lines = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    imported, used = (set(line.split()) for line in lines)
    assert imported.isdisjoint({"numpy", "pyarrow", "pydantic"})
    assert used.isdisjoint({"fastapi", "starlette", "uvicorn", "redis", "matplotlib", "pandas"})
