import uuid

import pytest
from threadpoolctl import threadpool_limits

from tests.support.server import Server


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, since many tests wait for a failover, a lease or a scrape."""
    return (yield) + 1


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """Test processes fill the cores, and BLAS threads that wait for one another then crawl."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One keyless server on SQLite, shared by all tests: use `stream_name` for your stream."""
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture
def stream_name(server):
    """A name that no other test uses. The stream is deleted afterwards."""
    name = f"s{uuid.uuid4().hex[:12]}"
    yield name
    server.http.delete(f"/v1/streams/{name}")
