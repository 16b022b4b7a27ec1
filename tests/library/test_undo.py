"""Undoing an upload, and replacing a log's period."""

import pandas as pd
from pandas.testing import assert_frame_equal

from lagcast_client import Client
from tests.library.shops import shop_sales
from tests.support.commands import lagcast

SALES = shop_sales(16)


def log(*trips):
    return pd.DataFrame(
        [(f"2024-01-{day}", zone, 1) for day, zone in trips], columns=["time", "zone", "trips"]
    )


FIRST = log(*[(f"{day:02}T{hour:02}:30", "a") for day in range(1, 5) for hour in (8, 12, 17)])
FIRST = pd.concat([FIRST, log(("03T09:00", "b"))])


def test_a_wrong_file_leaves_no_trace(model, tmp_path, refused):
    model.observe(SALES[:56])
    before = model.observations(), model.forecast(), model.locations()
    SALES[48:].assign(units=0).replace({"shop": {12: 21}}).to_csv(
        path := tmp_path / "week.csv", index=False
    )
    upload = model.observe(path).upload
    model.publish("p")
    newest = model.uploads().iloc[0]
    assert newest[["id", "name", "accepted", "replaced", "new_series"]].tolist() == [
        upload,
        "week.csv",
        16,
        4,
        2,
    ]
    assert model.undo(upload) == {"deleted": 16, "restored": 4, "series": 2}
    for found, expected in zip(
        (model.observations(), model.forecast(), model.locations()), before, strict=True
    ):
        assert_frame_equal(found, expected)
    assert 21 not in set(model.forecast(plan="p").shop)
    with refused("id", "undone already"):
        model.undo(upload)


def test_what_was_replaced_comes_back_on_its_dates_in_another_zone(model):
    model.observe(SALES)
    upload = model.observe(SALES[-8:].assign(units=0)).upload
    model.configure(timezone="Asia/Tokyo")
    model.undo(upload)
    assert model.observations().groupby("time").value.sum().tolist() == [
        *SALES.groupby("date").units.sum()
    ]


def test_a_corrected_log_replaces_its_period(model, refused):
    def counts():
        rows = model.observations()
        return rows.groupby([rows.time.dt.day, "location"]).size().to_dict()

    model.configure(kind="events", step="1d")
    model.observe(FIRST)
    before, corrected = counts(), log(("02T12:30", "a"), ("03T12:30", "a"), ("03T12:30", "a"))
    receipt = model.observe(corrected, replace=True)
    assert (receipt.accepted, receipt.replaced) == (3, 6)
    assert counts() == before | {(2, "a"): 1, (3, "a"): 2}
    everything = model.observe(corrected, replace="all", end="2024-01-04").upload
    assert counts() == {(1, "a"): 3, (2, "a"): 1, (3, "a"): 2}
    with refused("id", f"later upload {everything}"):
        model.undo(receipt.upload)
    with refused("from", "outside the period"):
        model.observe(corrected, replace=True, start="2024-01-03")
    with refused("to", "needs replace"):
        model.observe(corrected, end="2024-01-03")
    for upload in everything, receipt.upload:
        model.undo(upload)
    assert counts() == before


def test_a_frame_in_chunks_is_one_upload_and_can_be_sent_again(server, stream_name):
    stream = Client(server.url).stream(stream_name)
    stream.observe(FIRST[:2], kind="events")
    for _ in range(2):
        receipts = [stream.observe(FIRST[2:], chunk_cells=9, idempotency_key="k") for _ in "12"]
        assert len(stream.uploads()) == 2 and stream.status()["observations"] == 13
        assert stream.undo(receipts[1].upload)["deleted"] == 11


def test_the_command_replaces_a_period_and_undoes_that(server, stream_name, tmp_path):
    where, stream = (
        ("--stream", stream_name, "--url", server.url),
        Client(server.url).stream(stream_name),
    )
    stream.configure(kind="events", step="1d")
    stream.observe(FIRST)
    log(("02T12:30", "a")).to_csv(path := tmp_path / "tuesday.csv", index=False)
    loaded = lagcast("load", path, "--overlap", "replace", "--no-wait", *where)
    assert "1 accepted, 3 replaced" in loaded.stdout and "lagcast undo 2 " in loaded.stderr
    assert lagcast("undo", *where).stdout.splitlines()[1].startswith("2,tuesday.csv,")
    assert "1 deleted, 3 restored" in lagcast("undo", 2, *where).stdout
