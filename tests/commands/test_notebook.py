"""One call from a data frame to a forecast."""

import pandas as pd
import polars as pl
import pytest

from lagcast_core.errors import InputError
from lagcast_service.local import forecast
from tests.support.commands import daily_cycle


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
