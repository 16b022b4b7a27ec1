"""The page as a whole: links, health, the keyboard, a phone, odd ids and many locations."""

import re
import sys
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from lagcast_client import Client
from tests.dashboard.pages import PHONE, button, colours_on, download, enter, field, open_tab
from tests.support.fields import daily_cycles
from tests.support.server import LAGCAST, Server

MARKUP = '=<img src=x onerror="document.title=1"> & "q" #1/é'
CANVAS = "#field canvas:visible"
TABS = "Forecast", "Accuracy", "All series", "Map", "Anomalies", "Settings"


def test_the_page_is_served_under_a_strict_policy(server):
    answer = server.http.get("/")
    policy = answer.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert (
        server.http.get("/assets/js/main.js").headers["content-type"].startswith("text/javascript")
    )
    assert server.http.get("/assets/%2e%2e/__init__.py").status_code == 404


def test_the_first_view_needs_only_the_modules_that_the_page_lists(visit, server, grid):
    listed = re.findall(r'"modulepreload" href="(.+)"', server.http.get("/").text)
    page = visit(server)
    page.route("**/assets/js/**", lambda route: route.abort())
    for path in listed:
        page.route(f"**/{path}", lambda route: route.continue_())
    page.goto(f"{server.url}/?again#stream={grid.name}")
    expect(page.locator("#forecast path.mean")).to_be_attached()
    open_tab(page, "Map")
    expect(page.get_by_role("alert")).to_contain_text("Please reload it")


def test_it_shows_which_series_lead_and_where_patterns_travel(visit, server, grid):
    page = visit(server, f"stream={grid.name}&location=bravo&variable=load")
    expect(page.locator("#tool tbody tr").first).to_have_text(
        re.compile(r"^alpha · load1 hour\+(0\.9|1\.0)\d*\s*$")
    )
    expect(page.locator("#tool")).to_contain_text("Lag is how much earlier")
    open_tab(page, "Map")
    expect(page.locator("#field h2")).to_have_text("load · 4 locations")
    page.get_by_label("Flow arrows").uncheck()
    expect(page).to_have_url(re.compile("flow=off"))
    assert colours_on(page.locator(CANVAS)) > 50


def test_a_far_horizon_names_its_longer_step_and_the_limit_of_the_record(visit, server, grid):
    page = visit(server, f"stream={grid.name}&horizon=60+days")
    step = grid.forecast("alpha", "load", horizon="60d")[-1]["step"]
    words = step.replace("h", " hours").replace("1d", "1 day")
    expect(page.locator("#forecast .legend")).to_contain_text(f"in steps of {words}")
    expect(page.locator("#forecast header")).to_contain_text("Longer steps from 24 Feb")
    expect(page.locator("#tool .sum")).to_contain_text("Level, trend and seasons")
    expect(page.locator("#forecast dd").first).to_contain_text("13 Jan, 11:00")
    expect(page.locator("#trust")).to_contain_text("They looked only 24 hours ahead")


def test_an_anomaly_opens_the_chart_at_its_time_with_the_reading_ringed(visit, server, grid):
    page = visit(server, f"stream={grid.name}&tab=anomalies", **PHONE)
    found = grid.anomalies()
    expect(page.locator("#anomalies h2")).to_contain_text(f"{len(found)} recent")
    rows = page.locator("#anomalies tbody tr")
    expect(rows).to_have_count(len(found))
    rows.filter(has_text="8 Jan 2024, 12:00").get_by_text("delta · price").tap()
    expect(page.locator("#forecast h2")).to_have_text("delta · price")
    ring = page.locator("svg .ringed")
    expect(ring).to_have_attribute("data-time", "2024-01-08T12:00:00Z")
    expect(page.locator("#forecast .chart")).to_be_in_viewport(ratio=1)
    expect(ring).to_be_in_viewport()


def test_it_works_by_keyboard_and_a_link_keeps_the_view(visit, server, grid):
    page = visit(server, f"stream={grid.name}", timezone_id="Asia/Tokyo")
    title, keys = page.locator("#forecast h2, #chosen h2"), page.keyboard
    expect(title).to_have_text("alpha · load")

    def tab_to(target, key="Tab"):
        expect(target).to_be_visible()
        for _ in range(60):
            keys.press(key)
            if target.evaluate("(node) => node === document.activeElement"):
                return
        pytest.fail(f"Tab never reaches {target}")

    tab_to(field(page, "Location"))
    keys.type("CHAR\n")
    expect(title).to_have_text("charlie · load")
    tab_to(field(page, "Variable"))
    keys.press("ArrowDown")
    expect(title).to_have_text("charlie · price")
    tab_to(page.locator("#forecast .pointer"))
    keys.press("ArrowRight")
    expect(page.locator("#forecast .tip")).to_contain_text("13 Jan 2024, 12:00Forecast")
    tab_to(page.get_by_role("link", name="Map"), "Shift+Tab")
    keys.press("Enter")
    tab_to(page.locator(CANVAS))
    keys.press("ArrowRight")
    expect(title).to_have_text("delta · price")
    tab_to(field(page, "Steps ahead"))
    keys.press("ArrowRight")
    expect(page.locator("#field output")).to_have_text("+2 · 13 Jan, 13:00")

    shared = visit(server, page.url.split("#")[1])
    expect(shared.locator("#chosen h2")).to_have_text("delta · price")
    expect(field(shared, "Steps ahead")).to_have_value("2")


def test_every_view_fits_a_phone_in_both_themes(visit, server, grid):
    page = visit(server, color_scheme="dark", **PHONE)
    page.locator("#streams").get_by_text(grid.name).tap()
    for tab in TABS:
        open_tab(page, tab)
        expect(page.locator(".tabs [aria-current]")).to_have_text(tab)
        expect(page.locator(".loading")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, tab
    expect(page.locator("body")).to_have_css("background-color", "rgb(12, 14, 20)")
    button(page, "Theme").tap()
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")


def test_ids_with_markup_stay_text_and_new_data_shows_by_itself(visit, server, stream):
    stream.observe(daily_cycles([MARKUP, "other"]).rename(columns={"load": "<b>load</b>"}))
    stream.refit()
    view = {"stream": stream.name, "location": MARKUP, "variable": "<b>load</b>", "by": "location"}
    page = visit(server, urlencode(view | {"tab": "accuracy"}))
    markup = page.locator("main b, main img")
    expect(page.locator("#breakdown table")).to_contain_text(MARKUP)
    expect(markup).to_have_count(0)
    open_tab(page, "Map")
    page.locator(CANVAS).press("ArrowRight")
    expect(page.locator("#field .tip:visible strong")).to_have_text(MARKUP)
    expect(markup).to_have_count(0)
    open_tab(page, "All series")
    assert download(page, "Download this table")[1]["Location"].tolist() == [f"'{MARKUP}", "other"]
    open_tab(page, "Forecast")
    expect(page.locator("#forecast h2")).to_have_text(f"{MARKUP} · <b>load</b>")
    expect(page.locator("#forecast .figures")).to_be_visible()

    row = {"time": "2024-01-13T12:00", "<b>load</b>": 61.5, "price": 20}
    stream.observe(row | {"location": location} for location in (MARKUP, "other"))
    expect(page.locator("#forecast .figures")).to_contain_text("Last observed61.513 Jan, 12:00")
    expect(markup).to_have_count(0)


def test_a_bad_link_says_what_is_wrong(visit, server, grid):
    page = visit(server, "stream=gone")
    expect(page.get_by_text("There is no stream named “gone”.")).to_be_visible()
    page.goto(f"{server.url}/#stream={grid.name}&location=gone&variable=wind&horizon=soon")
    for miss in "no location “gone”", "no variable “wind”, so “load”", "“soon” is not a horizon":
        expect(page.locator("#missed")).to_contain_text(miss)
    page.goto(f"{server.url}/#stream={grid.name}&tab=none&tool=none&from=none&step=none")
    expect(page.locator(".sum")).to_be_visible()
    expect(page.locator("#missed")).to_be_hidden()


def test_a_stream_without_a_model_shows_nothing_of_the_last_one(visit, server, grid, stream):
    stream.observe({"time": step, "value": step} for step in range(3))
    page = visit(server, f"stream={grid.name}&tab=anomalies")
    expect(page.locator("#anomalies table")).to_be_visible()
    page.goto(f"{server.url}/#stream={stream.name}&tab=anomalies")
    expect(page.locator("#anomalies")).to_have_text(
        "Unusual readingsThis appears once a model is fitted."
    )
    open_tab(page, "Forecast")
    expect(page.locator("#forecast header")).to_contain_text("Simple forecast")
    expect(page.locator("#trust")).to_contain_text("once a model is fitted")


def test_a_feed_that_has_stopped_says_so_until_it_is_back(visit, server, stream):
    days = pd.date_range(end=pd.Timestamp.now("UTC").normalize(), periods=60)
    frame = pd.DataFrame({"time": days, "value": np.sin(np.arange(60))})
    stream.observe(frame[:40])
    stream.refit()
    page = visit(server, f"stream={stream.name}")
    expect(page.locator(".heading .badge")).to_have_text("No recent data")
    expect(page.locator(".facts")).to_contain_text(re.compile("data stops at .*, 2[01] days ago"))
    stream.observe(frame[40:])
    expect(page.locator(".heading .badge")).to_have_text("Healthy")


def test_a_failed_refit_gives_its_cause_while_the_last_model_serves(visit, tmp_path):
    troubled = Path(__file__).parents[1] / "refits" / "troubled_fitter.py"
    server = Server(tmp_path)
    server.command[: len(LAGCAST)] = [
        sys.executable,
        "-c",
        "from lagcast_service import cli; from lagcast_service.refits import processes;"
        f"processes.COMMAND = {(sys.executable, str(troubled))!r}; cli.main()",
    ]
    with server:
        stream = Client(server.url).stream("plant")
        stream.observe(daily_cycles(["boiler"], steps=100))
        stream.refit()
        stream.observe(daily_cycles(["crash"], steps=100))
        page = visit(server, "stream=plant")
        expect(page.locator(".heading .badge")).to_have_text("Refit failed")
        banner = page.locator(".banner.bad")
        expect(banner).to_contain_text(re.compile("code -9.*The model before it still serves"))
        expect(page.locator("#forecast .figures")).to_be_visible()
        button(page, "Refit now").click()
        expect(banner.locator(".error")).to_contain_text("The refit failed")
        stream.delete_observations(location="crash")
        expect(banner).to_be_hidden()


def test_ten_thousand_locations(visit, server, stream):
    cell, step = np.divmod(np.arange(30_000), 3)
    ids = np.char.add("cell", cell.astype(str))
    stream.observe(pd.DataFrame({"time": step, "location": ids, "value": np.sin(cell / 500)}))
    page = visit(server, f"stream={stream.name}&horizon=12&tab=map")
    expect(page.locator("#field h2")).to_have_text("value · 10,000 locations")
    expect(page.locator(CANVAS)).to_have_attribute("aria-label", re.compile("^Heat map"))

    cells = np.arange(10_000)
    places = {"location": ids[::3], "latitude": cells // 100 / 5, "longitude": cells % 100 / 5}
    stream.set_locations(pd.DataFrame(places))
    expect(page.locator(CANVAS)).to_have_attribute("aria-label", re.compile("^Map"))
    assert colours_on(page.locator(CANVAS)) > 100
    field(page, "Steps ahead").press("End")
    expect(page.locator("#field output")).to_have_text("+12 · step 14")
    enter(page, "Location", "cell9999")
    expect(page.locator("#chosen h2")).to_have_text("cell9999")
    assert page.locator("*").count() < 1_000

    open_tab(page, "All series")
    button(page, "Next").click()
    expect(page.locator(".pager")).to_contain_text("26\N{EN DASH}50 of 10,000")
    assert page.locator("*").count() < 1_000
    assert len(download(page, "Download this table")[1]) == 10_000
    field(page, "Search").fill("cell7777")
    expect(page.locator("#table tbody a")).to_have_text(["cell7777"])
