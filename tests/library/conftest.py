"""Each test that takes `model` runs against a `Forecaster` and against a stream of the service."""

import uuid
from contextlib import contextmanager

import pytest

import lagcast
from lagcast_client import Client, ResponseError
from tests.library.shops import shop_sales


@contextmanager
def opened(kind, request):
    if kind == "library":
        yield lagcast.Forecaster()
        return
    with Client(request.getfixturevalue("server").url) as client:
        stream = client.stream(f"s{uuid.uuid4().hex[:12]}", frames="pandas")
        stream.configure()
        yield stream
        stream.delete()


@pytest.fixture(params=["library", "service"])
def model(request):
    with opened(request.param, request) as model:
        yield model


@pytest.fixture(scope="session", params=["library", "service"])
def shops(request):
    """Fitted to `shop_sales()`. Tests only read it."""
    with opened(request.param, request) as model:
        model.observe(shop_sales())
        stock = {"7/tea": 110, "7/rice": 10_000, "12/tea": 90}
        model.set_locations([{"location": name, "stock": units} for name, units in stock.items()])
        model.refit()
        yield model


@pytest.fixture
def both(request):
    with opened("library", request) as library, opened("service", request) as service:
        yield library, service


@pytest.fixture
def refused():
    @contextmanager
    def refused(field, cause=None):
        with pytest.raises((lagcast.InputError, ResponseError), match=cause) as caught:
            yield
        assert caught.value.field == field

    return refused
