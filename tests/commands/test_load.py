"""`lagcast load`, against a real server."""

import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from lagcast_client import Client, NotFound
from lagcast_service.cli import load as command
from tests.support.commands import daily_cycle, lagcast, trips
from tests.support.published import log


@pytest.fixture
def stream(server, stream_name):
    with Client(server.url, timeout=180) as client:
        yield client.stream(stream_name)


@pytest.fixture
def load(server, stream_name, tmp_path):
    def run(frame, *options, code=0):
        frame.to_csv(tmp_path / "data.csv", index=False)
        target = ["--stream", stream_name, "--url", server.url, "--no-wait"]
        return lagcast("load", tmp_path / "data.csv", *target, *options, code=code)

    return run


def test_times_are_read_in_the_streams_zone_and_id_columns_become_attributes(load, stream):
    stream.configure(timezone="Asia/Tokyo")
    stream.set_locations([{"location": "a/x", "latitude": 35, "longitude": 139}])
    frame = daily_cycle(5, "ab", tz=None).rename(columns={"location": "shop"}).assign(product="x")
    done = load(frame, "--location-column", "shop", "--location-column", "product", "--horizon", 3)
    assert "20 accepted" in done.stdout
    assert stream.observations()[0]["time"] == "2024-01-01T00:00:00+09:00"
    places = [(row["location"], row["shop"], row["latitude"]) for row in stream.locations()]
    assert places == [("a/x", "a", 35), ("b/x", "b", None)]
    assert len(stream.forecast()) == 4 * 3


def test_events_are_asked_about_and_count_once_however_often_loaded(load, stream):
    frame = trips(hours=4)
    assert "--kind" in load(frame, code=1).stderr
    with pytest.raises(NotFound):
        stream.status()
    load(frame, "--kind", "events")
    load(frame)
    assert len(stream.observations()) == len(frame)


@pytest.mark.parametrize("among_others", [False, True])
def test_an_interrupted_load_of_events_is_finished_by_running_it_again(
    server, stream, tmp_path, monkeypatch, among_others
):
    def interrupt_after_two(*arguments):
        bodies.append(encode(*arguments))
        if len(bodies) == 3:
            raise KeyboardInterrupt
        return bodies[-1]

    stream.configure(kind="events")
    others = stream.observe(trips(hours=4).assign(value=2)).accepted if among_others else 0
    # Every request holds the same rows, and must count all the same.
    pd.concat([trips(hours=4)[::12]] * 5).to_csv(tmp_path / "trips.csv", index=False)
    encode, bodies = command.encode, []
    monkeypatch.setattr(command, "REQUEST_VALUES", 10)
    monkeypatch.setattr(command, "KEPT_VALUES", 0)
    monkeypatch.setattr(command, "encode", interrupt_after_two)
    app = typer.Typer()
    app.command()(command.load)
    arguments = [str(tmp_path / "trips.csv"), "--stream", stream.name, "--url", server.url]
    for stored in (20, 50):
        CliRunner().invoke(app, [*arguments, "--no-wait"])
        assert len(stream.observations()) == others + stored


@pytest.mark.parametrize(
    "later_file",
    [lambda f: f, lambda f: f[::-1], lambda f: f[30:]],
    ids=["grown", "newest first", "rolling"],
)
def test_a_later_export_adds_only_its_new_events(load, stream, later_file):
    frame = trips(hours=4)
    stream.configure(kind="events")
    stream.observe(frame[:70])
    stream.observe(frame.assign(location="elsewhere"))
    assert "50 accepted" in load(later_file(frame)).stdout
    assert pd.to_datetime([row["time"] for row in stream.observations("depot")]).equals(
        pd.DatetimeIndex(frame.time)
    )


def test_deleted_events_can_be_loaded_again(load, stream):
    frame = trips(hours=4)
    load(frame, "--kind", "events")
    stream.observe(frame.assign(location="elsewhere"))
    stream.delete_observations(location="depot")
    load(frame)
    assert len(stream.observations("depot")) == len(frame)


@pytest.mark.parametrize(("answer", "added"), [("skip", 2), ("add", 42)])
def test_an_unclear_overlap_of_events_is_asked_about(load, stream, answer, added):
    stream.configure(kind="events")
    till = pd.DataFrame({"time": [*range(10)] * 4, "location": "tea", "value": 1})
    stream.observe(till)
    other_till = pd.concat([till, till[4:6]]).sort_values("time")
    assert "40 of the file's 42 events" in load(other_till, code=1).stderr
    load(other_till, "--overlap", answer)
    assert len(stream.observations()) == 40 + added


def test_a_column_that_the_stream_knows_ahead_is_not_a_location(load, stream):
    stream.configure(known_ahead=["promo"])
    load(pd.DataFrame({"time": [1, 2, 3], "sales": [5, 6, None], "promo": [0, 1, 1]}))
    assert [row["variable"] for row in stream.forecast(horizon=1)] == ["sales"]
    assert len(stream.observations(location="*", variable="promo")) == 3


def test_a_bad_row_stores_nothing(load, stream):
    frame = daily_cycle(5).astype({"time": str})
    frame.loc[19, "time"] = "soon"
    assert "soon" in load(frame, code=1).stderr
    with pytest.raises(NotFound):
        stream.status()


def test_a_load_ends_with_a_fitted_model(load, stream):
    load(daily_cycle(100, "ab"), "--horizon", 2, "--wait")
    assert [row["simple"] for row in stream.forecast("a", "u")] == [False, False]


def test_a_url_needs_its_scheme(load, server):
    assert (
        "http://"
        in load(daily_cycle(5), "--url", server.url.removeprefix("http://"), code=1).stderr
    )


def test_a_loaded_file_and_a_later_row_of_it_are_read_alike(load, stream):
    frame = daily_cycle(20, "ab", variables=["u"]).rename(columns={"location": "branch"})
    load(frame[:-2])
    load(frame[-2:-1])
    stream.observe(frame[-1:])
    assert [len(stream.observations(branch, "u")) for branch in "ab"] == [20, 20]


def test_a_log_is_asked_about(load, stream):
    frame = log(100, fare=lambda chance, _: chance.expovariate(0.1), trip_id=lambda _, row: row)
    assert "(--kind) to events" in load(frame, code=1).stderr
    load(frame, "--kind", "events")
    assert {row["variable"] for row in stream.observations()} == {"value", "fare"}


def shop_sales(start, shops=("Café", "Bath"), units=5):
    days = pd.date_range(start, periods=7).date
    rows = [(day, shop, item, units, "tv") for day in days for shop in shops for item in "xy"]
    return pd.DataFrame(rows, columns=["Date", "Shop", "Product", "Units", "Offer"])


def test_it_says_what_a_later_file_changes_and_a_dry_run_stores_nothing(load, stream):
    load(shop_sales("2024-03-01"), "--known-ahead", "Offer")
    later = shop_sales("2024-03-07", ["Cafe", "Bath"], units=6).rename(columns=str.upper)
    report = load(later, "--dry-run").stdout
    assert "New series: 4. New ids: 'Cafe'." in report and "to 'Cafe=Café'" in report
    assert "replaces: 4, of which 2 become different" in report
    assert stream.status()["observations"] == 56
    assert "New series" not in load(later, "--rename", "Cafe=Café").stderr
    assert "long after" in load(shop_sales("2025-03-14", ["Cafe"])).stderr
    status = stream.status()
    assert (status["series"], status["input_labels"]) == (4, {"Offer": ["tv"]})


def test_a_table_of_shops_also_describes_what_is_loaded_later(load, stream, tmp_path):
    (shops := tmp_path / "shops.csv").write_text("Shop,Region\nBath,west\nYork,north\n")
    assert (
        "no location of the stream: 'York'"
        in load(shop_sales("2024-03-01"), "--locations", shops).stderr
    )
    load(shop_sales("2024-03-08", ["York"]).assign(lat=54.0, lon=-1.1))
    found = {row["Shop"]: (row["Region"], row["latitude"]) for row in stream.locations()}
    assert found == {"Bath": ("west", None), "Café": (None, None), "York": ("north", 54)}
