"""What a user was looking at stays in view: after Back, a reload, or in a link."""

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import button, download, enter, field, open_tab, shown_number

LOW = {"viewport": {"width": 1366, "height": 650}}


def readings(variable, times, locations):
    index = pd.MultiIndex.from_product([times, locations], names=["time", "location"])
    values = np.random.default_rng(0).normal(50, 2, len(index))
    return pd.DataFrame({variable: values}, index).reset_index()


DAYS = pd.date_range(end="2024-10-16", periods=60)
SHOPS = [f"shop{at:02}" for at in range(30)]


def test_back_leads_to_the_same_page_and_grouping_ends_a_search(visit, server, stream):
    stream.observe(readings("sales", DAYS, SHOPS))
    stream.set_locations(
        {"location": name, "region": "NS"[at % 2]} for at, name in enumerate(SHOPS)
    )
    page = visit(server, f"stream={stream.name}&tab=table")
    button(page, "Next").click()
    page.get_by_role("link", name="shop27").click()
    expect(page.locator("#forecast h2")).to_have_text("shop27")
    page.go_back()
    expect(page.locator("#table tbody a")).to_have_text(SHOPS[25:])
    field(page, "Search").fill("shop2")
    field(page, "Group by").select_option("region")
    expect(page.locator("#table tbody a")).to_have_text(["N", "S"])


def test_a_download_adds_up_to_the_total_of_a_chosen_month(visit, server, stream):
    sales = readings("sales", DAYS, SHOPS[:4])
    stream.observe(sales[(sales["location"] != "shop00") | (sales["time"] < DAYS[8])])
    page = visit(server, f"stream={stream.name}&tab=table")
    field(page, "Over").select_option(label="November 2024")
    expect(page.locator("#table th").last).to_contain_text("1 Nov to Sat 30 Nov")
    total = shown_number(page.locator("tfoot .amount"))
    _, table = download(page, "Download this table")
    assert len(table) == 4
    assert table.iloc[:, 2].sum() == pytest.approx(total, abs=1)
    assert total == pytest.approx(3 * 30 * 50, rel=0.05)


def test_levels_are_averaged(visit, server, stream):
    stream.observe(readings("temperature", DAYS, SHOPS[:4]))
    page = visit(server, f"stream={stream.name}&tab=table")
    assert shown_number(page.locator("tfoot .amount")) == pytest.approx(50, abs=3)


def test_a_what_if_keeps_its_dates_when_data_comes(visit, server, stream):
    stream.observe(readings("sales", DAYS[:-2], ["a"]))
    page = visit(server, f"stream={stream.name}")
    button(page, "What if").click()
    field(page, "Starting").select_option(label="Sun 20 Oct")
    enter(page, "Were", "80")
    expect(page.locator("#tool .figures")).to_be_visible()
    stream.observe(readings("sales", DAYS[-2:], ["a"]))
    page.reload()
    expect(page.locator("#forecast .figures")).to_contain_text("Wed 16 Oct")
    for end in "Starting", "Until":
        expect(field(page, end).locator(":checked")).to_have_text("Sun 20 Oct")


def test_far_horizons_have_years_and_their_tools(visit, server, cafes, stream):
    page = visit(server, f"stream={cafes.name}")
    enter(page, "Horizon", "2 years")
    expect(page.locator("#forecast dt").last).to_contain_text("2026")

    stream.observe(readings("load", pd.date_range("2024-10-01", periods=900, freq="5min"), ["a"]))
    stream.refit()
    page = visit(server, f"stream={stream.name}&horizon=2w")
    expect(page.locator("#tool .sum")).to_contain_text("Forecast")
    button(page, "What if").click()
    enter(page, "Were", "80")
    expect(page.locator("#tool .figures")).to_contain_text("Change")


def test_what_is_clicked_comes_into_a_low_window(visit, server, grid):
    page = visit(server, f"stream={grid.name}&tab=anomalies", **LOW)
    page.locator("main tbody tr", has_text="delta").get_by_role("link").first.click()
    expect(page.locator("#forecast .ringed")).to_be_in_viewport()
    open_tab(page, "Accuracy")
    field(page, "Break down").select_option("location")
    page.locator("#breakdown").get_by_text("bravo").click()
    expect(page.locator("#past h2")).to_contain_text("bravo")
    expect(page.locator("#past svg")).to_be_in_viewport(ratio=0.9)


def test_a_link_to_the_map_has_its_zoom_and_time(visit, server, grid):
    page = visit(server, f"stream={grid.name}&tab=map")
    button(page, "Zoom in").click()
    expect(page).to_have_url(re.compile("zoom=2"))
    page.get_by_role("slider").press("ArrowRight")
    expect(page).to_have_url(re.compile("time="))
    shared = visit(server, page.url.partition("#")[2])
    expect(shared.get_by_role("slider")).to_have_value(page.get_by_role("slider").input_value())
    expect(shared.locator("canvas:visible")).to_have_js_property("__zoom.k", 2)


def test_one_past_forecast_is_a_table_with_a_sum_and_a_download(visit, server, cafes):
    page = visit(server, f"stream={cafes.name}&location=Camden/tea&tab=accuracy")
    field(page, "Which forecast").select_option(index=1)
    origin = field(page, "Which forecast").input_value()
    _, table = download(page, "Download CSV")
    assert set(table["origin"]) == {origin}
    due = table.dropna(subset="actual")
    cells = page.locator("#outcomes tfoot td")
    expect(cells.nth(3)).to_have_text(f"{due['actual'].sum():,.0f}")
    assert shown_number(cells.nth(1)) == pytest.approx(due["mean"].sum(), abs=0.5)
