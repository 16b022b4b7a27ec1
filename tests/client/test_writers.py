import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from lagcast_client import AsyncClient, Client, Undelivered, Unreachable
from tests.support.server import eventually

NEVER = 3600


@pytest.fixture
def stream(server, stream_name, link):
    """An events stream, where a row sent twice would show."""
    stream = Client(server.url, transport=link, retries=0).stream(stream_name)
    stream.configure(kind="events")
    return stream


def sale(step, value=1):
    return {"time": step, "location": "shop", "value": value}


def stored_steps(stream):
    return sorted(row["time"] for row in stream.observations())


def test_rows_from_many_threads_arrive_once_without_a_flush(stream):
    with stream.writer(interval=0.01, capacity=50) as writer:
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(writer.write, map(sale, range(400))))
        eventually(lambda: writer.receipt.accepted == 400)
    assert stored_steps(stream) == list(range(400))


def test_rows_outlast_an_outage_and_a_lost_answer(stream, link):
    with stream.writer(interval=NEVER) as writer:
        row = sale(0)
        writer.write(row)
        row["time"] = 1
        link.faults = ["lose answer"]
        with pytest.raises(Unreachable):
            writer.flush()
        writer.write(row)
        assert writer.pending == 2
    assert stored_steps(stream) == [0, 1]


def test_a_bad_row_is_handed_back_and_its_neighbours_are_stored(stream):
    with stream.writer(interval=NEVER) as writer:
        writer.write([sale(0), sale("soon"), sale(2), sale(3, "many"), sale(4)])
        with pytest.raises(Undelivered, match="refused 2 row") as failure:
            writer.flush()
    assert sorted(failure.value.rows, key=str) == [sale("soon"), sale(3, "many")]
    assert stored_steps(stream) == [0, 2, 4]


def test_a_refusal_in_the_background_surfaces_at_the_next_write(stream):
    with stream.writer(interval=0.01) as writer:
        writer.write(sale("soon"))
        eventually(lambda: not writer.pending)
        with pytest.raises(Undelivered):
            writer.write(sale(1))
    assert stored_steps(stream) == [1]


def test_a_full_or_closing_writer_hands_back_what_it_cannot_send(stream, link):
    link.down = True
    writer = stream.writer(interval=NEVER, capacity=2)
    writer.write([sale(0), sale(1)])
    attempts = [(lambda: writer.write(sale(2)), [2]), (writer.close, [0, 1])]
    for attempt, steps in [*attempts, (lambda: writer.write(sale(3)), [3])]:
        with pytest.raises(Undelivered) as failure:
            attempt()
        assert failure.value.rows == [sale(step) for step in steps]


def test_the_async_writer_sends_in_the_background_and_at_the_end(stream, server):
    async def feed():
        async with AsyncClient(server.url) as client:
            async with client.stream(stream.name).writer(interval=0.01) as writer:
                await writer.write(sale(0))
                async with asyncio.timeout(60):
                    while writer.pending:
                        await asyncio.sleep(0.01)
                await writer.write(sale(1))
            assert writer.receipt.accepted == 2

    asyncio.run(feed())
    assert stored_steps(stream) == [0, 1]


def test_writers_that_nobody_closed_send_at_exit(stream, server):
    script = f"""
import asyncio
from lagcast_client import AsyncClient, Client
Client({server.url!r}).stream({stream.name!r}).writer(interval={NEVER}).write({sale(0)})
async def feed():
    writer = AsyncClient({server.url!r}).stream({stream.name!r}).writer(interval={NEVER})
    await writer.write({sale(1)})
asyncio.run(feed())
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert stored_steps(stream) == [0, 1]
