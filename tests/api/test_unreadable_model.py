"""A stored model that cannot be decoded counts as none."""

import numpy as np
import pytest

from lagcast.store.models import MODEL_KEY, pack
from lagcast_service.backends import open_store
from tests.api.samples import Stream, column, reading
from tests.store.rows import ramp, table
from tests.support.server import Server, eventually

DAMAGE = {"bytes": b"PK\x03\x04", "arrays": pack({"model": {"format": np.array(1)}})}


@pytest.fixture(params=DAMAGE)
def damaged(request, server, stream):
    """Fitted, but not yet read, so that the server has not loaded the sound model."""
    stream.put({"horizon": 2})
    stream.observe([reading(step, value=step % 5 + 0.5) for step in range(40)])
    with open_store(server.store) as store:
        eventually(lambda: store.head(stream.name).model)
        stored = store.stream(stream.name)
        stored.commit(stored.head(), [], {MODEL_KEY: DAMAGE[request.param]})
    return stream


def test_forecasts_are_simple_until_a_cold_refit_that_needs_no_new_data(damaged):
    assert all(column(damaged.get("/forecast"), "simple"))
    eventually(lambda: not any(column(damaged.get("/forecast"), "simple")))
    assert damaged.get("/model")["version"] == 2


def test_a_refit_starts_cold_rather_than_fail(damaged):
    damaged.observe([reading(40)])
    assert not damaged.refit()["solver"]["warm"]


def test_the_status_alone_gets_it_replaced_after_a_restart(tmp_path):
    with open_store(str(tmp_path / "lagcast.db")) as store:
        store.append("s", table(ramp(0, 40)))
        store.publish("s", store.head("s"), DAMAGE["bytes"], "1", (1, 1))
    with Server(tmp_path) as server:
        assert Stream(server, "s").get()["state"] == "simple"
        eventually(lambda: Stream(server, "s").get()["state"] == "ready")
