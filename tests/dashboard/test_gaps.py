"""Estimates on the page: in gaps, between stations, and of peaks and crossings in the table."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from lagcast_client import Client
from tests.dashboard.pages import download, enter, field, shown_number
from tests.library.shops import readings

GROWTH = {"alpha": 0.0, "bravo": 0.3, "charlie": 0.5}


@pytest.fixture(scope="module")
def tanks(server):
    """Daily levels up to 20 March 2024, of which bravo lacks the 6th to the 15th."""
    random, stream = np.random.default_rng(0), Client(server.url).stream("dashboard-tanks")
    levels = {name: random.normal(20 + by * np.arange(80), 0.2) for name, by in GROWTH.items()}
    levels["bravo"][65:75] = np.nan
    stream.observe(readings(levels, "1D"))
    stream.set_locations(
        {"location": name, "latitude": 50 + 2 * (at % 2), "longitude": 3 * at, "capacity": capacity}
        for at, (name, capacity) in enumerate(zip(GROWTH, [50, 45, 90], strict=True))
    )
    stream.refit()
    yield stream
    stream.delete()


def test_a_gap_is_drawn_and_read_out_as_an_estimate(visit, server, tanks):
    page = visit(server, f"stream={tanks.name}&location=bravo&from=2024-03-05&to=2024-03-18")
    expect(page.locator("svg .filled")).to_have_count(1)
    expect(page.locator(".legend")).to_contain_text("Estimated in a gap")
    page.locator("#forecast .pointer").press("Home")
    expect(page.locator(".tip")).to_contain_text("Observed")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".tip")).to_contain_text(re.compile(r"Estimated(39|40)\S*80% range"))
    enter(page, "Location", "alpha")
    expect(page.locator("#forecast h2")).to_have_text("alpha")
    expect(page.locator("svg .observed")).to_have_count(1)
    expect(page.locator(".filled")).to_have_count(0)


def test_a_click_between_stations_gives_that_points_forecast(visit, server, tanks):
    page = visit(server, f"stream={tanks.name}&tab=map")
    page.locator("#field canvas:visible").click()  # the middle of the map
    expect(page.locator("#chosen h2")).to_have_text(re.compile(r"(51\.0|50\.9)\d*°, (3\.0|2\.9)"))
    expect(page.locator("#chosen .badge")).to_have_text("No sensor here")
    expect(page.locator("#chosen svg .filled")).to_have_count(1)
    _, table = download(page, "Download CSV")
    assert set(table.basis) == {"neighbours"}
    enter(page, "Location", "charlie")
    expect(page.locator("#chosen h2")).to_have_text("charlie")


def test_a_months_figure_shows_its_gaps_and_its_peak(visit, server, tanks):
    page = visit(server, f"stream={tanks.name}&tab=table&month=2024-03&aggregate=sum")
    badge = page.locator("tbody .badge")
    expect(badge).to_have_text(re.compile("estimated"))
    assert shown_number(badge) == pytest.approx(10 * (20 + 0.3 * 69.5), rel=0.02)
    field(page, "Show the").select_option(label="Maximum")
    expect(page.locator("tbody .amount").last).to_contain_text(re.compile(r"around \w+ 3\d Mar"))


def test_the_table_is_sorted_by_when_each_passes_a_threshold(visit, server, tanks):
    page = visit(server, f"stream={tanks.name}&tab=table")
    names = page.locator("tbody td:first-child")
    enter(page, "Threshold", "45")
    expect(names).to_have_text(["charlie", "bravo", "alpha"])
    expect(page.locator("tbody .crossing").first).to_contain_text("by Thu 21 Mar")
    expect(page.locator("tbody .crossing").last).to_contain_text("Not likely")
    enter(page, "Threshold", "Capacity")
    expect(page.locator("th.crossing")).to_have_text("Goes above capacity")
    expect(names.first).to_have_text("bravo")
    _, table = download(page, "Download this table")
    assert table["Goes above capacity"].notna().tolist() == [True, False, False]


def test_a_threshold_can_be_asked_to_last(visit, server, tanks):
    page = visit(server, f"stream={tanks.name}&location=alpha&tool=threshold&threshold=20")
    enter(page, "For at least", "10 days")
    chance = page.locator("#tool .figures dd")
    expect(chance).to_contain_text("above 20 for 10 days on end")
    assert int(re.search(r"\d+", chance.inner_text())[0]) < 50
