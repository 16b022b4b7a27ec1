import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.reading import hourly_rows


def scrape(server, stream, **parameters):
    answer = server.http.get(f"/v1/streams/{stream}/gauges", params=parameters)
    assert answer.headers["content-type"].startswith("text/plain"), answer.text
    return [s for family in text_string_to_metric_families(answer.text) for s in family.samples]


def test_gauges_equal_the_forecast(server, stream_name):
    path = f"/v1/streams/{stream_name}"
    server.http.post(f"{path}/observations", json=hourly_rows({"a": 10, "b": 20}))
    server.http.post(f"{path}/refit")
    asked = {"location": "b", "horizon": "3h", "above": 20.5}
    forecast = server.http.get(f"{path}/forecast", params=asked).json()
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
