import pickle

import httpx
import pytest

from lagcast_client import Client, InvalidInput, NotFound, ResponseError, Unavailable, Unreachable
from tests.support.server import free_port

TRIP = {"time": "2024-01-01T08:00:00Z", "location": "a"}


@pytest.fixture
def stream(connect, server, stream_name, link):
    stream = connect(server.url, transport=link, retries=3).stream(stream_name)
    stream.configure(kind="events")
    link.requests.clear()
    return stream


def test_a_write_whose_answer_was_lost_counts_once(stream, link):
    link.faults = ["lose answer", httpx.Response(503), "lose answer"]
    assert stream.observe(TRIP).accepted == 1
    assert len(link.requests) == 4
    assert len(stream.observations()) == 1
    stream.observe(TRIP)
    assert len(stream.observations()) == 2


def test_a_delete_whose_answer_was_lost_succeeds(stream, link):
    link.faults = ["lose answer"]
    stream.delete()
    with pytest.raises(NotFound):
        stream.delete()


def test_retries_end_with_the_last_error(stream, link):
    link.faults = [httpx.Response(502, text="<h1>proxy</h1>") for _ in range(4)]
    with pytest.raises(Unavailable, match="HTTP 502 Bad Gateway"):
        stream.status()
    assert len(link.requests) == 4


def test_what_cannot_succeed_is_not_retried(stream, link):
    with pytest.raises(InvalidInput) as refusal:
        stream.observe({"time": "soon", "location": "a"})
    link.faults = [httpx.Response(500)]
    with pytest.raises(ResponseError):
        stream.status()
    assert len(link.requests) == 2
    assert pickle.loads(pickle.dumps(refusal.value)).field == "time"


def test_pauses_grow_and_obey_retry_after(server, link, monkeypatch):
    pauses = []
    monkeypatch.setattr("lagcast_client.exchange.FIRST_PAUSE", 1)
    monkeypatch.setattr("lagcast_client.procedures.time.sleep", pauses.append)
    link.faults = [httpx.Response(503, headers={"Retry-After": wait}) for wait in ("", "", "9")]
    Client(server.url, transport=link).streams()
    assert 0.5 <= pauses[0] <= 1 <= pauses[1] <= 2 and pauses[2] == 9


def test_a_missing_server_is_named(connect):
    address = f"127.0.0.1:{free_port()}"
    client = connect(f"http://{address}", retries=1)
    assert not client.ready()
    with pytest.raises(Unreachable, match=address) as failure:
        client.streams()
    assert isinstance(failure.value.__cause__, httpx.ConnectError)


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "ALL_PROXY"])
def test_loopback_never_goes_through_a_proxy(connect, server, monkeypatch, variable):
    for name in "NO_PROXY", "no_proxy", "http_proxy", "all_proxy":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv(variable, f"http://127.0.0.1:{free_port()}")
    for host in "127.0.0.1", "localhost":
        assert connect(f"http://{host}:{server.port}").ready()
