import pytest

from tests.api.samples import Stream, field


@pytest.fixture
def stream(server, stream_name):
    return Stream(server, stream_name)


@pytest.fixture(scope="session")
def fitted(server):
    """A stream with a current model. Tests only read it."""
    stream = Stream(server, "fitted")
    stream.observe(field())
    regions = {"a": "north", "b": "north", "c": "south"}
    stream.put([{"location": name, "region": r} for name, r in regions.items()], "/locations")
    stream.refit()
    yield stream
    stream.send("DELETE", status=204)
