import io
import re

import numpy as np
import pyarrow.parquet as pq
import pytest

from lagcast import limits
from tests.api.samples import LEVELS, PARQUET, column, field, hour, reading

ONE = {"location": "a", "variable": "x"}


def numbers(rows, name="mean"):
    return np.array(column(rows, name))


def width(rows):
    return numbers(rows, "q90") - numbers(rows, "q10")


def test_a_fitted_forecast_has_the_contracts_columns(fitted):
    rows = fitted.get("/forecast", horizon="6h", **ONE)
    assert list(rows[0]) == "origin time location variable mean q10 q50 q90 simple basis".split()
    assert column(rows, "time") == [hour(300 + step) for step in range(6)]
    assert {(row["origin"], row["simple"]) for row in rows} == {(hour(299), False)}
    assert (width(rows) > 0).all()
    assert fitted.get("/forecast", horizon=6, start=5, **ONE) == rows[4:]


@pytest.mark.parametrize("horizon", [6, 300])
def test_a_series_is_forecast_alike_alone_and_with_the_others(fitted, horizon):
    together = fitted.get("/forecast", horizon=horizon)
    alone = [
        row
        for location in LEVELS
        for variable in "xy"
        for row in fitted.get("/forecast", horizon=horizon, location=location, variable=variable)
    ]
    for name in ("time", "location", "variable"):
        assert column(alone, name) == column(together, name)
    assert numbers(alone, "q90") == pytest.approx(numbers(together, "q90"), rel=1e-4)


def test_quantiles_and_the_chance_of_a_threshold_agree(fitted):
    (row,) = fitted.get("/forecast", horizon=1, quantile=[0.995, 0.05], **ONE)
    assert row["q05"] < row["q10"] < row["q90"] < row["q99.5"]
    (again,) = fitted.get("/forecast", horizon=1, above=row["q90"], **ONE)
    assert again["p_above"] == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize(
    ("query", "status"),
    [
        ({"location": "nowhere"}, 404),
        ({"horizon": 0}, 422),
        ({"horizon": 10**9}, 422),
        ({"quantile": 90}, 422),
        ({"above": "nan"}, 422),
        ({"start": 99}, 422),
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(fitted, query, status):
    assert fitted.get("/forecast", status=status, **query)["field"] == next(iter(query))


def test_every_route_refuses_a_parameter_that_it_does_not_know(server, fitted):
    paths = server.http.get("/openapi.json").json()["paths"]
    for path in filter(lambda path: path.startswith("/v1"), paths):
        for method in paths[path]:
            url = re.sub(r"\{.*?\}", "1", path.replace("{stream}", fitted.name))
            answer = server.http.request(method, url + "?region=north")
            assert (answer.status_code, answer.json()["field"]) == (422, "region"), (method, path)


def test_a_misspelt_parameter_is_not_ignored(fitted):
    assert "'location'" in fitted.get("/forecast", locations="a", status=422)["detail"]
    assert fitted.get("/forecast", _="123") == fitted.get("/forecast")


def test_a_short_stream_gets_a_simple_forecast_marked_so(stream):
    stream.observe([reading(step, value=5) for step in range(3)])
    assert all(column(stream.get("/forecast"), "simple"))
    assert "too short" in stream.get("/model", status=409)["detail"]
    assert stream.get()["state"] == "simple"


def test_a_load_is_served_at_once_and_each_write_moves_the_forecast(stream):
    rows = field(301)
    stream.observe(rows[:-8])
    assert stream.get("/forecast", **ONE)[0]["origin"] == hour(299)
    assert stream.get("/model")["origin"] == hour(299)
    stream.observe(rows[-8:])
    assert stream.get("/forecast", **ONE)[0]["origin"] == hour(300)
    assert stream.refit()["origin"] == hour(300)
    assert stream.get()["model_is_current"]


def test_coefficients_are_labelled_and_the_factors_download(fitted):
    weights = fitted.get("/coefficients", **ONE)
    assert set(weights[0]) >= {
        "term",
        "source_location",
        "source_variable",
        "lag",
        "horizon",
        "weight",
    }
    assert set(LEVELS) <= set(column(weights, "source_location"))
    assert fitted.get("/coefficients", location="a", status=422)["field"] == "variable"
    with np.load(io.BytesIO(fitted.http.get(fitted.path + "/coefficients").content)) as factors:
        assert factors.files


def test_totals_add_up_the_series(fitted):
    each = numbers(fitted.get("/forecast", variable="x", horizon=6)).reshape(4, 6)

    def total(**query):
        return fitted.get("/total", variable="x", horizon=6, **query)

    def close_to(expected):
        return pytest.approx(expected, rel=0.01)

    assert numbers(total()) == close_to(each.sum(0))
    assert numbers(total(aggregate="mean", location=["a", "b"])) == close_to(each[:2].mean(0))
    (later,) = total(start=3, over_steps=True)
    assert (later["time"], later["until"]) == (hour(302), hour(305))
    assert later["mean"] == close_to(each[:, 2:].sum())
    assert numbers(total(start=3)) == close_to(each.sum(0)[2:])


def test_totals_group_by_an_attribute(fitted):
    rows = fitted.get("/total", variable="x", horizon=1, group_by="region", above=0)
    groups = [(row["region"], row["locations"]) for row in rows]
    assert groups == [("north", 2), ("south", 1), (None, 1)]
    assert column(rows, "p_above") == pytest.approx([1, 1, 1], abs=0.01)
    assert "region" in fitted.get("/total", group_by="colour", status=422)["detail"]


def test_a_series_that_fell_silent_leaves_the_totals(stream):
    stream.observe([row for row in field() if row["location"] != "d" or row["time"] < hour(20)])
    assert column(stream.get("/series", variable="x"), "live") == [True, True, True, False]
    assert column(stream.get("/total", horizon=1), "locations") == [3, 3]
    stream.get("/total", location="d", status=409)


def test_a_scenario_moves_related_series_and_stores_nothing(fitted):
    before, version = fitted.get("/forecast", variable="x", horizon=2), fitted.get()["version"]
    assumed = before[0]["mean"] + 2
    given = fitted.send("POST", "/scenario", [reading(300, "a", assumed)], variable="x", horizon=2)
    assert given[0]["mean"] == pytest.approx(assumed, abs=0.01)
    assert (numbers(given) > numbers(before) + 0.3).all()
    assert fitted.get()["version"] == version


def test_a_scenario_replaces_an_input_known_ahead(stream):
    rng = np.random.default_rng(0)
    offers = rng.random(330) < 0.3
    stream.put({"known_ahead": ["offer"]})
    stream.observe(
        [reading(step, "*", float(offer), "offer") for step, offer in enumerate(offers)]
        + [
            reading(step, name, level + 8 * offers[step] + rng.normal(scale=0.3))
            for step in range(300)
            for name, level in LEVELS.items()
        ]
    )
    stream.refit()

    def means(location, offer):
        body = [reading(300, location, offer, "offer")]
        return numbers(stream.send("POST", "/scenario", body, horizon=1))

    assert means("*", 1) - means("*", 0) == pytest.approx([8] * 4, abs=1.5)
    assert means("a", 1) - means("a", 0) == pytest.approx([8, 0, 0, 0], abs=1.5)
    wide = stream.send("POST", "/scenario", [{"time": hour(300), "offer": 1}], horizon=1)
    assert numbers(wide) == pytest.approx(means("*", 1))


def test_a_scenario_outside_the_bounds_is_refused(stream):
    stream.put({"bounds": {"x": [0, 30]}})
    stream.observe([reading(step) for step in range(3)])
    stream.send("POST", "/scenario", [reading(3, value=30)])
    assert stream.send("POST", "/scenario", [reading(3, value=31)], status=422)["field"] == "value"


@pytest.mark.parametrize(
    ("row", "fault"), [(reading(299), "time"), (reading(300, "nowhere"), "location")]
)
def test_a_scenario_about_the_past_or_a_stranger_is_refused(fitted, row, fault):
    assert fitted.send("POST", "/scenario", [row], status=422)["field"] == fault


def test_history_shows_gaps(stream):
    stream.observe([reading(step, value=step + 0.5) for step in (0, 1, 2, 4)])
    assert column(stream.get("/history", steps=3), "value") == [2.5, None, 4.5]
    (series,) = stream.get("/series")
    assert (series["last_time"], series["last_value"]) == (hour(4), 4.5)


@pytest.mark.parametrize(
    "query",
    [ONE | {"above": 9, "quantile": 0.3}, {"location": ["d", "b"], "start": 3}, {}],
    ids=str,
)
def test_an_answer_is_the_same_when_it_is_cut_from_a_page(fitted, query):
    first, *later = (fitted.get("/forecast", horizon=7, _=count, **query) for count in range(3))
    assert later == [first, first]


def test_a_page_is_not_served_after_a_write(stream):
    stream.observe([reading(step) for step in range(5)])
    for step in range(5, 8):
        assert {stream.get("/forecast", _=n)[0]["origin"] for n in range(3)} == {hour(step - 1)}
        stream.observe([reading(step)])


def test_a_forecast_too_large_to_hold_is_sent_as_it_is_made(stream):
    names, variable = [f"{number:0256}" for number in range(4200)], "v" * 256
    rows = [reading(step, name, int(name), variable) for step in range(2) for name in names]
    stream.observe(rows)
    levels = {"quantile": list(np.arange(1, 100) / 100)}
    answer = stream.http.get(stream.path + "/forecast", params=levels, headers=PARQUET)
    table = pq.read_table(io.BytesIO(answer.content))
    assert table.nbytes > limits.MAX_ANSWER_BYTES
    assert table["location"].to_pylist() == [name for name in names for _ in range(24)]
    last = stream.get("/forecast", location=names[-1])
    assert table["mean"][-24:].to_pylist() == column(last, "mean")
