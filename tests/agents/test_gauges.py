from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from tests.support.reading import hourly_rows, scrape


def test_gauges_equal_the_forecast(server, stream_name):
    path = f"/v1/streams/{stream_name}"
    server.http.post(f"{path}/observations", json=hourly_rows({"a": 10, "b": 20}))
    server.http.post(f"{path}/refit")
    asked = {"horizon": "3h", "above": 20.5}
    forecast = server.http.get(f"{path}/forecast", params=asked).json()[3:]
    samples = scrape(server, stream_name, **asked)

    def path_of(name, **labels):
        labels |= {"stream": stream_name, "location": "b", "variable": "value"}
        return [
            sample.value
            for ahead in "123"
            for sample in samples
            if (sample.name, sample.labels) == (name, labels | {"horizon": ahead})
        ]

    for column, found in {
        "mean": path_of("lagcast_forecast_mean"),
        "q90": path_of("lagcast_forecast_quantile", quantile="0.9"),
        "p_above": path_of("lagcast_forecast_p_above", threshold="20.5"),
    }.items():
        assert found == pytest.approx([row[column] for row in forecast], rel=1e-5)
    assert (samples[0].name, samples[0].value) == (
        "lagcast_forecast_origin_timestamp_seconds",
        1_704_067_200 + 299 * 3600,
    )


def test_the_anomaly_score_stays_up_until_the_incident_is_over(server, stream_name):
    path, random = f"/v1/streams/{stream_name}", np.random.default_rng(0)

    def score_after(first, stop, rate):
        times = pd.date_range("2024-01-01", periods=stop, freq="15s")[first:]
        rows = pd.DataFrame({"time": times, "errors": random.normal(rate, 0.001, len(times))})
        server.http.post(f"{path}/observations", content=rows.to_parquet()).raise_for_status()
        server.http.post(f"{path}/refit")
        samples = scrape(server, stream_name, only="anomaly")
        return next(one.value for one in samples if one.name.endswith("anomaly_score"))

    assert score_after(0, 1000, 0.01) < 8
    assert score_after(1000, 1002, 0.3) > 50
    assert score_after(1002, 1500, 0.3) > 50
    assert score_after(1500, 1505, 0.01) < 8


def test_an_absent_name_costs_only_its_own_gauges(server, stream_name):
    server.http.post(f"/v1/streams/{stream_name}/observations", json=hourly_rows({"a": 1, "b": 2}))
    found = scrape(server, stream_name, location=["a", "z"], variable=["value", "not_yet"])
    assert found == scrape(server, stream_name, location="a")
    assert len(scrape(server, stream_name, variable="not_yet")) == 1  # the origin


def test_a_series_that_fell_silent_has_no_gauges(server, stream_name):
    rows = hourly_rows({"a": 10, "b": 20}) + hourly_rows({"gone": 5}, steps=20)
    server.http.post(f"/v1/streams/{stream_name}/observations", json=rows)
    assert {s.labels.get("location") for s in scrape(server, stream_name)} == {None, "a", "b"}
    assert len(scrape(server, stream_name, location="gone")) == 1


def test_gauges_carry_a_series_own_labels_and_equal_its_crossing(server, stream_name):
    path = f"/v1/streams/{stream_name}"
    server.http.post(f"{path}/observations", json=hourly_rows({"a": 10}))
    own = {"host": 'db "1"', "k8s.pod": "p", "quantile": "0.99", "__name__": "x", "9 z": "y"}
    server.http.put(f"{path}/locations", json=[{"location": "a"} | own])
    server.http.post(f"{path}/refit")
    (row,) = server.http.get(f"{path}/crossing", params={"below": 10}).json()
    samples = scrape(server, stream_name, below=[10, -1], only="crossing", quantile=0.5)
    found = {(s.name.split("_", 2)[2], s.labels.get("threshold")): s for s in samples}
    assert found["simple", None].labels == {
        **{"stream": stream_name, "location": "a", "variable": "value", "host": 'db "1"'},
        **{
            "k8s_pod": "p",
            "exported_quantile": "0.99",
            "exported___name__": "x",
            "exported_9_z": "y",
        },
    }
    wait = datetime.fromisoformat(row["time_q50"]) - datetime.fromisoformat(row["origin"])
    assert found["p_crossing", "10"].value == row["p_crossing"]
    assert found["crossing_seconds", "10"].value == wait.total_seconds()
    assert (found["crossing_seconds", "-1"].value, len(found)) == (float("inf"), 6)


def test_an_attribute_does_not_pass_for_a_histograms_bucket(server, stream_name):
    path = f"/v1/streams/{stream_name}"
    server.http.post(f"{path}/observations", json=hourly_rows({"a": 1}, steps=5))
    server.http.put(f"{path}/locations", json=[{"location": "a", "le": "0.5"}])
    labels = scrape(server, stream_name)[-1].labels
    assert (labels.get("le"), labels["exported_le"]) == (None, "0.5")


def test_a_crossing_can_be_asked_to_last(server, stream_name):
    path = f"/v1/streams/{stream_name}"
    server.http.post(f"{path}/observations", json=hourly_rows({"a": 10}))
    server.http.post(f"{path}/refit")

    def chance(**asked):
        samples = scrape(server, stream_name, above=10, horizon=24, only="crossing", **asked)
        return next(one for one in samples if one.name.endswith("p_crossing"))

    brief, long = chance(), chance(lasting="23h")
    assert (brief.labels.get("lasting"), long.labels["lasting"]) == (None, "23h")
    assert long.value < 0.1 < 0.9 < brief.value
