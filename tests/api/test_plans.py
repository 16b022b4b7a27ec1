"""Plans as stored data: retries, kills, replicas, exports and keys."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from lagcast_client import Client, Unauthorized
from tests.library.shops import shop_sales
from tests.support.commands import lagcast
from tests.support.server import Server

KEYS = {"LAGCAST_API_KEY": "writer", "LAGCAST_READ_KEY": "reader"}


def everything(stream):
    plan = stream.plans(), stream.overrides("p"), stream.total(plan="p", group_by="shop")
    return *plan, stream.exclusions(), stream.uploads()


def test_a_plan_survives_a_kill_and_an_export_and_is_closed_to_the_read_key(tmp_path):
    with Server(tmp_path, env=KEYS) as server:
        stream, reader = (Client(server.url, api_key=key).stream("s") for key in KEYS.values())
        stream.observe(shop_sales(14))
        stream.publish("p")
        made = stream.override("p", where={"shop": 7}, add=70, note="a fair")
        stream.exclude(shop_sales(14).date.min(), where={"shop": 7}, note="a strike")
        assert all(before := everything(stream))
        for change in (
            lambda: reader.publish("p"),
            lambda: reader.set_plan("q", shop_sales(3)),
            lambda: reader.override("p", factor=2),
            lambda: reader.take_back("p", made["id"]),
            lambda: reader.delete_plan("p"),
        ):
            with pytest.raises(Unauthorized):
                change()
        server.kill()
        lagcast("export", tmp_path / "s.lagcast", "--stream", "s", "--store", server.store)
        lagcast("import", tmp_path / "s.lagcast", "--stream", "copy", "--store", server.store)
        server.start()
        assert everything(reader) == before
        assert everything(Client(server.url, api_key="reader").stream("copy")) == before


def test_overrides_from_many_at_once_all_count_and_a_retry_counts_once(server, stream_name):
    stream, path = Client(server.url).stream(stream_name), f"/v1/streams/{stream_name}/plans/p"
    stream.observe(shop_sales(14))
    stream.publish("p")

    def add(number, amount=10):
        body, key = {"add": amount, "where": {"shop": 7}}, {"Idempotency-Key": str(number % 6)}
        return server.http.post(f"{path}/overrides", json=body, headers=key)

    with ThreadPoolExecutor(6) as pool:
        assert len({answer.json()["id"] for answer in pool.map(add, range(12))}) == 6
    (total,) = stream.total(plan="p", over_steps=True)
    assert total["mean"] - total["original"] == pytest.approx(60)
    assert add(0, amount=11).json()["field"] == "Idempotency-Key"
    for body in {"factor": 2, "locations": "7/tea"}, {"factor": 2, "location": []}, {"add": "1"}:
        assert server.http.post(f"{path}/overrides", json=body).status_code == 422
    assert server.http.delete(f"{path}/overrides").status_code == 204
    assert stream.overrides("p") == []
