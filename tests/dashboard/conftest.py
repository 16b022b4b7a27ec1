from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from lagcast_client import Client
from tests.dashboard.pages import cafe_sales
from tests.support.browser import chromium
from tests.support.fields import daily_cycles

PATIENCE_MS = 90_000
expect.set_options(timeout=PATIENCE_MS)


# Not for the whole session: Playwright keeps an event loop running, which asyncio tests refuse.
@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@contextmanager
def watched_pages(browser):
    """Gives a function that opens a page.

    A script error, a breach of its policy or a request to another host fails the test.
    """
    faults, contexts = [], []

    def note_console(message):
        # The browser logs each refusal by the API, which the page handles.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    def open_page(server, fragment="", **options):
        own = (server.url, f"blob:{server.url}")
        contexts.append(
            browser.new_context(**{"viewport": {"width": 1440, "height": 900}} | options)
        )
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", note_console)
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.goto(f"{server.url}/#{fragment}")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def visit(browser):
    with watched_pages(browser) as open_page:
        yield open_page


@pytest.fixture(scope="module")
def run(browser, server):
    """Runs a script with one module's exports as `m`, in a browser far from UTC."""
    with watched_pages(browser) as open_page:
        page = open_page(server, timezone_id="Pacific/Auckland")
        yield lambda module, script, given=None: page.evaluate(
            f"async (given) => {{ const m = await import('/assets/js/{module}.js'); {script} }}",
            given,
        )


@pytest.fixture
def stream(server, stream_name):
    return Client(server.url).stream(stream_name)


@pytest.fixture(scope="module")
def grid(server):
    """A fitted stream of four locations on a line from west to east. Tests only read it."""
    stream = Client(server.url).stream("dashboard-grid")
    names = ["alpha", "bravo", "charlie", "delta"]
    stream.set_locations(
        {"location": name, "latitude": 50 + at % 2 / 4, "longitude": 2 * at}
        for at, name in enumerate(names)
    )
    frame = daily_cycles(names)
    frame.loc[len(frame) - 120, "price"] = 80  # at delta, on 8 January at 12:00
    stream.observe(frame)
    stream.refit()
    yield stream
    stream.delete()


@pytest.fixture(scope="module")
def cafes(server):
    """A fitted stream of daily sales by shop and product, with planned prices. Only read it."""
    stream = Client(server.url).stream("dashboard-cafes")
    stream.observe(cafe_sales(), known_ahead=["price"])
    stream.refit()
    yield stream
    stream.delete()
