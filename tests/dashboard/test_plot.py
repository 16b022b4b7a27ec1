from xml.etree import ElementTree

import pyarrow as pa
import pytest

from lagcast.library.plot import LEVELS, MAX_PANELS, draw_fans
from lagcast_core.errors import InputError

HOURS = [f"2024-03-31T{hour:02}:00:00+02:00" for hour in range(3, 13)]


def tables(locations, times):
    names = ["q02.5", "q10", "q25", "q50", "q75", "q90", "q97.5"]
    quantiles = dict(zip(names, LEVELS, strict=True))
    past, future = [], []
    for location in locations:
        series = {"location": location, "variable": "load"}
        past += [series | {"time": time, "value": at or None} for at, time in enumerate(times[:7])]
        future += [
            series | quantiles | {"time": time, "mean": 0.5, "basis": "model"} for time in times[7:]
        ]
    return pa.Table.from_pylist(past), pa.Table.from_pylist(future)


def texts(svg):
    return [node.text for node in ElementTree.parse(svg).findall(".//{*}text")]


def test_the_fan_is_labelled_with_ids_as_text_and_local_times(tmp_path):
    draw_fans(*tables([r"$\oops$ <b>"], HOURS), tmp_path / "fan.svg")
    wanted = {r"$\oops$ <b> · load", "Observed", "Forecast", "50% range", "95% range", "12:00"}
    assert wanted <= set(texts(tmp_path / "fan.svg"))


def test_each_series_gets_a_panel(tmp_path):
    draw_fans(*tables([f"s{at}" for at in range(MAX_PANELS)], range(10)), tmp_path / "fan.SVG")
    drawn = texts(tmp_path / "fan.SVG")
    assert sum("· load" in text for text in drawn) == MAX_PANELS


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.png, \.svg, \.pdf"):
        draw_fans(*tables(["a"], HOURS), tmp_path / "fan.csv")
