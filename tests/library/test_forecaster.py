"""A `Forecaster` is a stream of the service, in memory."""

import inspect
import pickle

import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal

import lagcast
from lagcast_client import Client, Receipt, Table
from tests.library.shops import readings, shop_sales
from tests.support.fields import daily_cycles

ONLY_A_SERVICE_HAS = {
    *("delete", "download_factors", "download_observations", "gauges", "name"),
    *("observe_bytes", "writer"),
}
PLACES = [
    {"location": name, "latitude": 50.0 + at % 2, "longitude": 8.0 + at, "side": "ab"[at % 2]}
    for at, name in enumerate(["north", "south", "east", "west"])
]
ASSUMED = {"time": "2024-01-13T12:00", "location": "north", "load": 70.0}
QUESTIONS = [
    lambda m: m.forecast(quantile=0.95, above=50, below=45),
    lambda m: m.forecast("north", "load", start="2024-01-14", end="2024-01-14"),
    lambda m: m.forecast(where={"side": "a"}, period="1d", aggregate="mean"),
    lambda m: m.forecast("west", horizon="9w"),
    lambda m: m.total(group_by="side", period="1w"),
    lambda m: m.scenario(ASSUMED, group_by="variable", over_steps=True),
    lambda m: m.crossing(variable="load", above=68),
    lambda m: m.past(variable="price"),
    lambda m: m.accuracy(by=["location", "horizon"]),
    lambda m: m.anomalies(threshold=3),
    lambda m: m.influences("south", "load", limit=3),
    lambda m: m.explain("east", horizon=3),
    lambda m: m.coefficients("south", "load"),
    lambda m: m.series(),
    lambda m: m.history(where="side:b", steps=5),
    lambda m: m.observations("west", start="2024-01-13"),
    lambda m: m.locations(),
    lambda m: m.edges(),
]


def test_it_has_the_clients_methods_with_the_same_parameters():
    stream, model = Client().stream("any"), lagcast.Forecaster()
    names = {name for name in dir(stream) if not name.startswith("_")}
    assert {name for name in names if not hasattr(model, name)} == ONLY_A_SERVICE_HAS
    for name in names - ONLY_A_SERVICE_HAS:
        theirs, ours = (inspect.signature(getattr(m, name)).parameters for m in (stream, model))
        assert [*ours] == [
            p for p in theirs if p not in ("timeout", "idempotency_key", "chunk_cells")
        ]
        assert getattr(model, name).__doc__


def test_every_question_has_the_same_answer(both):
    data = daily_cycles()
    early = data.time < "2024-01-12"
    for model in both:
        model.configure(timezone="Asia/Kolkata", horizon="12h")
        model.set_locations(pd.DataFrame(PLACES))
        model.set_edges([{"source": "north", "target": "south"}])
        for part in data[early], data[~early]:
            model.observe(part)
            model.refit()
    library, service = both
    for ask in QUESTIONS:
        assert_frame_equal(ask(library), ask(service), rtol=1e-4, atol=1e-4)
    assert library.flow("load")["features"][0]["properties"] == pytest.approx(
        service.flow("load")["features"][0]["properties"], abs=1e-4
    )
    assert library.status().items() <= service.status().items()
    assert library.model()["validation"] == pytest.approx(service.model()["validation"], rel=1e-4)
    assert library.inspect(data.head(9)) == service.inspect(data.head(9))
    assert library.layouts() == service.layouts()


def test_results_have_the_callers_ids_as_they_were_typed(shops):
    rows = shops.forecast(horizon=1)
    assert rows.columns[:6].tolist() == [
        "origin",
        "time",
        "location",
        "shop",
        "product",
        "variable",
    ]
    assert len(rows.merge(shop_sales(1), on=["shop", "product"])) == 4
    assert shops.total(group_by="shop", horizon=1).shop.tolist() == [12, 7]


def test_readings_replace_each_other_and_a_bad_row_stores_nothing(model, refused):
    frame = readings({"a": [1.5, 2.5, 3.5]})
    assert model.observe(frame) == Receipt(accepted=3)
    assert model.observe(frame.tail(1).assign(value=9.5)) == Receipt(accepted=1, replaced=1)
    with refused("time", "row 2"):
        model.observe([{"time": time, "location": "a", "value": 0} for time in ("2024-01-02", "?")])
    assert model.observations().value.tolist() == [1.5, 2.5, 9.5]


def test_a_later_row_is_read_as_the_first_table_was(model, tmp_path):
    model.observe(
        pd.DataFrame({"day": ["13/01/2024"], "till": 7, "sold": 2}), location_column="till"
    )
    (file := tmp_path / "next.csv").write_text("day,till,sold\n01/02/2024,7,3\n")
    model.observe(file)
    rows = model.observations()
    assert (rows.time.dt.month.tolist(), rows.till.tolist()) == ([1, 2], [7, 7])


def test_events_add_up_and_need_confirming_to_become_readings(model):
    model.observe(pd.DataFrame({"time": [1, 1, 2, 3], "location": "a"}), kind="events")
    assert model.history().value.tolist() == [2, 1, 1]
    with pytest.raises(Exception, match="would delete 1 "):
        model.configure(kind="readings")
    assert model.configure(kind="readings", confirm=True)["observations"] == 3


def test_retention_drops_old_rows(model):
    model.configure(retention=3)
    model.observe(frame := readings({"a": [0.5] * 10}))
    assert model.observe(frame.head(2)).too_old == 2
    assert model.observations().time.tolist() == frame.time.tail(4).tolist()


def test_the_zone_follows_the_offsets_that_were_written(model):
    frame = readings({"a": [0.5] * 60}, start="2024-03-30", tz="Europe/Berlin")
    frame["time"] = frame.time.map(pd.Timestamp.isoformat)
    model.observe(frame.head(10))
    assert model.status()["settings"]["timezone"] == "+01:00"
    model.observe(frame.tail(10))
    assert model.status()["settings"]["timezone"] == "Europe/Berlin"


def test_retiring_and_deleting_go_by_attribute_too(model, refused):
    model.observe(shop_sales(10))
    assert model.retire(where={"shop": 7}) == 2
    assert model.total(horizon=1).locations.tolist() == [2]
    with refused("where", "no location has shop:8"):
        model.delete_observations(where={"shop": 8})
    with pytest.raises(ValueError, match="where is empty"):
        model.delete_observations(where={"shop": [], "product": "tea"})
    assert model.delete_observations(where={"product": "tea"}, start="2024-01-06") == 10
    assert len(model.observations(where=["shop:12", "product:tea"])) == 5
    assert model.delete_observations(everything=True) == 30
    with refused(None, "no observations"):
        model.forecast()


def test_it_keeps_its_model_until_enough_is_new():
    sales, model = shop_sales(), lagcast.Forecaster()
    model.observe(sales[sales.date <= "2024-05-01"])
    assert model.wait_for_model()["origin"].startswith("2024-05-01")
    model.observe(sales[sales.date == "2024-05-02"])
    assert model.forecast().origin[0].day == 2 and model.model()["origin"].startswith("2024-05-01")
    model.observe(sales)
    assert model.model()["origin"].startswith("2024-05-14")
    copy = pickle.loads(pickle.dumps(model))
    assert_frame_equal(copy.forecast(), model.forecast())
    assert_frame_equal(copy.past(), model.past())
    assert repr(copy) == "<Forecaster of 4 series, 135 steps of 1d to 2024-05-14T00:00:00Z>"


def test_tables_are_of_the_kind_that_was_observed():
    sales = shop_sales(3)
    for data, kind in (pl.from_pandas(sales), pl.DataFrame), (sales.to_dict("records"), Table):
        (model := lagcast.Forecaster()).observe(data)
        assert type(model.forecast()) is kind
    assert model.forecast()[0]["time"] == "2024-01-04T00:00:00Z"


def test_it_plots_to_a_file_and_for_a_notebook(tmp_path):
    (model := lagcast.Forecaster()).observe(shop_sales(10))
    figure = model.plot(where={"shop": 7}, file=tmp_path / "shops.svg")
    assert [axes.get_title("left").split()[0] for axes in figure.axes] == ["7/rice", "7/tea"]
    assert figure._repr_png_().startswith(b"\x89PNG") and (tmp_path / "shops.svg").exists()
