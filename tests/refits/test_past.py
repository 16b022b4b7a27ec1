"""Past forecasts are stored with the models: for all replicas, through restarts, and in exports."""

import zipfile

from lagcast.answers.queries import SeriesQuery
from lagcast.store.contents import PAST
from lagcast_client import Client
from lagcast_service.backends import open_store
from lagcast_service.streams.serving import ServedStream
from tests.library.shops import shop_sales
from tests.store.rows import table
from tests.support.commands import lagcast
from tests.support.redis_servers import RedisServer
from tests.support.server import Server
from tests.support.workers import Worker


def test_replicas_restarts_and_imports_agree(tmp_path):
    sales, export, file = shop_sales(70), tmp_path / "export", tmp_path / "imported.db"
    with (
        RedisServer(tmp_path) as redis,
        Worker(tmp_path, redis.url),
        Server(tmp_path, store=redis.url) as first,
        Server(tmp_path, store=redis.url) as second,
    ):
        one, other = (Client(server.url).stream("s") for server in (first, second))
        one.configure(past_rows=3000, horizon=7)
        for days in 49, 56, 63, 70:
            one.observe(sales[: 4 * days])
            other.refit()
            assert one.past() == other.past()
        kept = one.past()
        first.kill()
        first.start()
        assert one.past() == kept
        lagcast("export", export, "--stream", "s", "--store", redis.url)
        held = redis.client.hkeys("lagcast:stream:s")
    assert (
        len({row["origin"] for row in kept}) == sum(key.startswith(b"past/") for key in held) == 3
    )
    assert sum(name.startswith("past/") for name in zipfile.ZipFile(export).namelist()) == 3
    lagcast("import", export, "--store", file)
    with Server(tmp_path, store=file) as server:
        assert Client(server.url).stream("s").past() == kept


def test_a_fit_that_rows_overtake_keeps_what_was_served_meanwhile(tmp_path):
    def append(start, stop):
        store.append("s", table([(t, "a", "v", t % 5 + t * t % 7 / 3) for t in range(start, stop)]))
        return store.head("s")

    def refit(head):
        assert stream.publish(head, ServedStream(store, "s").fit(head), (0, 0))
        return store.document("s", PAST)[-1]

    with open_store(str(tmp_path / "store.db")) as store:
        stream, head, _ = ServedStream(store, "s"), append(0, 100), append(100, 101)
        kept = refit(head)
        assert (kept.origin, kept.source) == (99, "replayed")
        head, view = append(101, 120), stream.view()
        served = view.outlook.distribution(12, view.select(SeriesQuery())).mean.ravel()
        append(120, 121)
        kept = refit(head)
        assert (kept.origin, kept.source) == (119, "served")
        assert store.stream("s").table(PAST, kept)["mean"].to_pylist() == served.tolist()
