import re
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from lagcast_client import Client
from tests.support.fields import daily_cycles
from tests.support.server import Server

KEY = "a-long-enough-secret-key"
MARKUP = '<img src=x onerror="document.title=1"> & "q" #1/é'
CANVAS = "#field canvas:visible"


def colours_on(page, canvas):
    return page.locator(canvas).evaluate(
        """(canvas) => new Set(new Uint32Array(
            canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer
        )).size"""
    )


def drop(page, name, text):
    files = page.evaluate_handle(
        """([name, text]) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([text], name));
            return transfer;
        }""",
        [name, text],
    )
    page.dispatch_event("main", "drop", {"dataTransfer": files})


def test_the_page_is_served_under_a_strict_policy(server):
    answer = server.http.get("/")
    policy = answer.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert (
        server.http.get("/assets/js/main.js").headers["content-type"].startswith("text/javascript")
    )
    assert server.http.get("/assets/%2e%2e/__init__.py").status_code == 404


def test_every_card_shows_what_the_api_says(visit, server, grid):
    page = visit(server, f"stream={grid.name}&location=bravo&variable=load")
    expect(page.locator("#stream-state")).to_have_text("Healthy")
    next_step = grid.forecast("bravo", "load", horizon=1)[0]
    expect(page.locator("#forecast .figures")).to_contain_text(f"{next_step['mean']:.1f}")
    expect(page.locator("#field h2")).to_have_text("load · 4 locations")
    expect(page.locator("#influences tbody a").first).to_have_text("alpha · load")
    expect(page.locator("#accuracy .hint")).to_contain_text("kept out of the fit")
    assert colours_on(page, "#forecast canvas") > 50 and colours_on(page, CANVAS) > 50

    arrows = page.get_by_label("Flow arrows")
    expect(arrows).to_be_visible()
    arrows.uncheck()
    expect(page).to_have_url(re.compile("flow=off"))

    with page.expect_download() as download:
        page.get_by_text("Download CSV").click()
    assert pd.read_csv(download.value.path())["mean"][0] == pytest.approx(next_step["mean"])

    page.locator("#anomalies a", has_text="delta · price").first.click()
    expect(page.locator("#forecast h2")).to_have_text("delta · price")


def test_it_works_by_keyboard_and_a_link_keeps_the_view(visit, server, grid):
    page = visit(server, f"stream={grid.name}", timezone_id="Asia/Tokyo")
    title = page.locator("#forecast h2")
    expect(title).to_have_text("alpha · load")
    expect(page.locator(CANVAS)).to_be_visible()
    keys = page.keyboard

    def tab_to(selector):
        for _ in range(40):
            keys.press("Tab")
            if page.locator(selector).evaluate("(node) => node === document.activeElement"):
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to("#location")
    keys.type("CHAR\n")
    expect(title).to_have_text("charlie · load")
    tab_to("#variable")
    keys.press("ArrowDown")
    expect(title).to_have_text("charlie · price")
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    tab_to("#forecast .chart")
    keys.press("ArrowRight")
    expect(page.locator("#forecast .tip")).to_contain_text("13 Jan, 12:00Forecast")
    tab_to(CANVAS)
    keys.press("ArrowRight")
    expect(title).to_have_text("delta · price")
    tab_to("#step")
    keys.press("ArrowRight")
    expect(page.locator("#field output")).to_have_text("+2 · 13 Jan, 13:00")

    shared = visit(server, page.url.split("#")[1])
    expect(shared.locator("#forecast h2")).to_have_text("delta · price")
    expect(shared.locator("#step")).to_have_value("2")


def test_it_fits_a_phone_in_both_themes(visit, server, grid):
    phone = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
    page = visit(server, color_scheme="dark", **phone)
    page.locator("#stream-table").get_by_text(grid.name).tap()
    expect(page.locator("#accuracy table")).to_be_visible()
    expect(page.locator(CANVAS)).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator("body")).to_have_css("background-color", "rgb(12, 14, 20)")
    page.locator("#theme").tap()
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")


def test_ids_with_markup_stay_text_and_new_data_shows_by_itself(visit, server, stream):
    stream.observe(daily_cycles([MARKUP, "other"]).rename(columns={"load": "<b>load</b>"}))
    stream.refit()
    view = {"stream": stream.name, "location": MARKUP, "variable": "<b>load</b>", "by": "location"}
    page = visit(server, urlencode(view))
    expect(page.locator("#forecast h2")).to_have_text(f"{MARKUP} · <b>load</b>")
    expect(page.locator("#accuracy table")).to_contain_text(MARKUP)
    page.locator(CANVAS).press("ArrowRight")
    expect(page.locator("#field .tip:visible strong")).to_have_text(MARKUP)
    expect(page.locator("main b, main img[src=x]")).to_have_count(0)

    row = {"time": "2024-01-13T12:00", "<b>load</b>": 61.5, "price": 20}
    stream.observe(row | {"location": location} for location in (MARKUP, "other"))
    expect(page.locator("#forecast .figures")).to_contain_text("Last observed61.513 Jan, 12:00")


def test_a_bad_link_says_what_is_wrong(visit, server, grid):
    page = visit(server, "stream=gone")
    expect(page.locator("#notice")).to_have_text("There is no stream named “gone”.")
    page.goto(f"{server.url}/#stream={grid.name}&location=gone&horizon=soon")
    expect(page.locator("#notice")).to_contain_text("no location “gone”")
    expect(page.locator("#forecast .message")).to_contain_text("soon")
    page.locator("#horizon").fill("6h")
    page.keyboard.press("Enter")
    expect(page.locator("#step")).to_have_attribute("max", "6")


def test_ten_thousand_locations(visit, server, stream):
    cell, step = np.divmod(np.arange(30_000), 3)
    ids = np.char.add("cell", cell.astype(str))
    stream.observe(pd.DataFrame({"time": step, "location": ids, "value": np.sin(cell / 500)}))
    page = visit(server, f"stream={stream.name}&horizon=12")
    expect(page.locator("#field h2")).to_have_text("value · 10,000 locations")
    expect(page.locator(CANVAS)).to_have_attribute("aria-label", re.compile("^Heat map"))

    cells = np.arange(10_000)
    places = {"location": ids[::3], "latitude": cells // 100 / 5, "longitude": cells % 100 / 5}
    stream.set_locations(pd.DataFrame(places))
    expect(page.locator(CANVAS)).to_have_attribute("aria-label", re.compile("^Map"))
    assert colours_on(page, CANVAS) > 100
    page.locator("#step").press("End")
    expect(page.locator("#field output")).to_have_text("+12 · step 14")
    page.locator("#location").fill("cell9999")
    page.keyboard.press("Enter")
    expect(page.locator("#forecast h2")).to_contain_text("cell9999")
    assert page.locator("*").count() < 1_000


def test_a_new_user_gives_the_key_drops_files_and_outlasts_an_outage(visit, tmp_path):
    with Server(tmp_path, env={"LAGCAST_API_KEY": KEY}) as server:
        page = visit(server)
        page.get_by_label("API key", exact=True).fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_text("That key was not accepted.")).to_be_visible()
        page.get_by_label("API key", exact=True).fill(KEY)
        page.keyboard.press("Enter")
        expect(page.get_by_text("Drop a file, get its forecast")).to_be_visible()

        drop(page, "Énergie 2024.csv", daily_cycles().assign(remark="fine").to_csv(index=False))
        expect(page.locator("#forecast h2")).to_contain_text("east · load")
        expect(page.locator("#notice")).to_contain_text("remark")
        assert KEY not in page.url

        drop(page, "blank.csv", "time,value\n")
        expect(page.locator("#upload-dialog .error")).to_contain_text("no values")
        page.get_by_text("Cancel").click()

        drop(page, "Énergie 2024.csv", "date,sales\n01/02/2024,1\n01/03/2024,2\n01/04/2024,3\n")
        expect(page.locator("#upload-dialog .error")).to_contain_text("date_order")
        page.get_by_label("Date order").select_option("dmy")
        page.get_by_role("button", name="Try again").click()
        expect(page.locator("#stream-name")).to_have_text("Energie_2024-2")
        expect(page.locator("#forecast .figures")).to_contain_text("May 2024")
        assert len(Client(server.url, api_key=KEY).streams()) == 2

        server.kill()
        expect(page.locator("#connection")).to_contain_text("does not answer")
        server.start()
        expect(page.locator("#connection")).to_be_hidden()
        page.get_by_text("Lock", exact=True).click()
        expect(page.get_by_text("This service needs an API key")).to_be_visible()
