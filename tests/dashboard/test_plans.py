"""A planner's cycle on the page alone: publish, override, compare, exclude and undo."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from lagcast_client import Client
from tests.dashboard.pages import (
    PHONE,
    button,
    cafe_sales,
    drop,
    field,
    shown_number,
)
from tests.support.server import Server

SALES = cafe_sales(days=70)
ORIGIN = pd.Timestamp("2024-10-06")  # a Sunday, ten days before the last sales
NEXT_WEEK = SALES[SALES["date"].between("2024-10-07", "2024-10-13")]


@pytest.fixture
def shops(stream):
    so_far = SALES.assign(units=SALES["units"].where(SALES["date"] <= ORIGIN))
    stream.observe(so_far, known_ahead=["price"])
    stream.refit()
    return stream


def test_a_plan_is_published_overridden_and_taken_back(visit, server, shops):
    page = visit(server, f"stream={shops.name}&tab=plans")
    button(page, "Publish the forecast").click()
    button(page, "Publish").click()
    expect(page.locator("#notice")).to_contain_text("Published “Plan”: 9 series")
    field(page, "Group by").select_option("shop")
    cell = page.locator("#table tr", has_text="Camden").locator(".cell").first
    (before,) = shops.total(where="shop:Camden", horizon=7, over_steps=True)
    assert shown_number(cell) == pytest.approx(before["mean"], abs=0.5)

    cell.click()
    button(page, "To a total").click()
    field(page, "New total").fill("2,000")
    field(page, "Why").fill("<b>Street fair</b>")
    button(page, "Override").click()
    expect(cell).to_have_text(re.compile(f"2,000.*was {before['mean']:,.0f}"))
    expect(page.locator("#overrides")).to_contain_text("<b>Street fair</b>")
    (whole,) = shops.total(horizon=7, over_steps=True)
    total = pytest.approx(whole["mean"] - before["mean"] + 2000, abs=0.5)
    expect(page.locator("tfoot .overridden")).to_be_visible()
    assert shown_number(page.locator("tfoot .cell").first) == total
    with page.expect_download() as started:
        button(page, "Download Excel").click()
    sheet = pd.read_excel(started.value.path(), engine="openpyxl")
    assert sheet[sheet["time"] == sheet["time"].min()]["mean"].sum() == total

    button(page, "Take back").click()
    expect(page.locator(".overridden")).to_have_count(0)
    assert not shops.overrides("Plan")


def test_a_refused_override_says_why_and_changes_nothing(visit, server, shops):
    shops.publish("Plan")
    page = visit(server, f"stream={shops.name}&tab=plans", **PHONE)
    page.locator("#table .cell").first.tap()
    button(page, "By an amount").tap()
    field(page, "Amount to add").fill("-100000")
    button(page, "Override").tap()
    expect(page.locator("dialog[open]")).to_contain_text("would take 'units' below 0")
    assert not shops.overrides("Plan")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_misses_stand_beside_a_rival_and_lead_down_to_days(visit, server, shops):
    shops.publish("Plan")
    shops.override("Plan", location="Camden/coffee", factor=5)
    page = visit(server, f"stream={shops.name}&tab=plans&part=misses")
    expect(page.locator("main")).to_contain_text("Misses appear here once")
    sheet = (
        NEXT_WEEK.drop(columns="price").assign(units=NEXT_WEEK["units"] * 1.1).to_csv(index=False)
    )
    button(page, "Upload a forecast").click()
    file = {"name": "budget.csv", "mimeType": "text/csv", "buffer": sheet.encode()}
    field(page, "File").set_input_files(file)
    button(page, "Upload").click()
    expect(page.locator("#notice")).to_contain_text("Stored “budget”: 9 series")
    drop(page, ("week.csv", NEXT_WEEK.to_csv(index=False)))
    button(page, "Add to the stream").click()

    scores = page.locator("#scoreboard")
    expect(scores).to_contain_text("on the same 63 values")
    expect(scores.locator("tr", has_text="budget")).to_contain_text(re.compile(r"10.0%.*\+10.0%"))
    expect(scores).to_contain_text("The overrides did harm: on 7 values")
    for worst in "Camden", "Camden/coffee":
        field(page, "Break down").select_option("shop" if worst == "Camden" else "location")
        expect(page.locator("#where a").first).to_have_text(f"{worst}\xa0›")  # noqa: RUF001
        page.locator("#where a").first.click()
    page.locator("#when a").click()
    expect(page.locator("#when tbody tr")).to_have_count(7)
    (own, *_) = shops.accuracy(location="Camden/coffee", plan="Plan")
    expect(page.locator("#causes dt").first).to_have_text("The overrides")
    overrides, *_, miss = map(shown_number, page.locator("#causes dd").all())
    expected = [0.8 * own["forecast"], own["forecast"] - own["actual"]]
    assert [overrides, miss] == pytest.approx(expected, abs=1)


def test_the_read_only_key_sees_a_plan_and_no_way_to_change_it(visit, tmp_path):
    keys = {"LAGCAST_API_KEY": "w" * 20, "LAGCAST_READ_KEY": "r" * 20}
    with Server(tmp_path, env=keys) as server:
        stream = Client(server.url, api_key="w" * 20).stream("shops")
        stream.observe(NEXT_WEEK.drop(columns="price"))
        stream.publish("Plan", horizon=3)
        stream.override("Plan", factor=2, note="Fair")
        page = visit(server, "stream=shops&tab=plans")
        page.locator("input[type=password]").fill("r" * 20)
        page.keyboard.press("Enter")
        expect(page.locator("#overrides")).to_contain_text("Fair")
        expect(page.locator("#table .overridden").first).to_be_visible()
        changing = re.compile("Publish|Upload|Delete|override|Take back|was")
        assert not page.get_by_role("button", name=changing).count()


def test_a_strike_is_excluded_and_drawn(visit, server, shops):
    page = visit(server, f"stream={shops.name}&location=Camden/tea")
    button(page, "Exclude").click()
    field(page, "First").fill("2024-09-23")
    field(page, "Last").fill("2024-09-27")
    field(page, "For").select_option(label="shop Camden")
    field(page, "What happened").fill("Strike")
    button(page, "Exclude these times").click()
    expect(page.locator("#forecast rect.excluded")).to_have_count(1)
    (stored,) = shops.exclusions()
    assert (stored["shop"], stored["from"][:10], stored["to"][:10], stored["note"]) == (
        "Camden",
        "2024-09-23",
        "2024-09-27",
        "Strike",
    )
    button(page, "Remove").click()
    expect(page.locator("#forecast .excluded")).to_have_count(0)
    assert not shops.exclusions()


def test_a_wrong_file_is_undone_at_once_or_later(visit, server, shops):
    def stored():
        return shops.observations(variable="units")

    before, wrong = stored(), SALES[SALES["date"] == ORIGIN].assign(units=9999).to_csv(index=False)
    page = visit(server, f"stream={shops.name}&tab=settings")
    for where in "#notice", "#uploads li:has-text('wrong.csv')":
        expect(page.locator("#uploads")).not_to_contain_text("wrong.csv")
        drop(page, ("wrong.csv", wrong))
        button(page, "Add to the stream").click()
        expect(page.locator("#notice")).to_contain_text("Stored")
        assert stored() != before
        page.locator(where).get_by_role("button", name="Undo").click()
        if where != "#notice":
            button(page, "Undo it").click()
        expect(page.locator("#notice")).to_contain_text("Undid wrong.csv")
        assert stored() == before


def test_a_corrected_log_replaces_its_days(visit, server, stream):
    def log(*rows):
        return "\n".join(["time,shop,amount", *(f"2024-03-0{row}" for row in rows)])

    first = log("1 09:00,a,1", "2 09:00,a,2", "2 11:00,a,4", "3 10:00,a,8")
    stream.configure(kind="events", step="1d")
    stream.observe_bytes(first.encode())
    page = visit(server, f"stream={stream.name}")
    expect(page.locator("h1")).to_have_text(stream.name)
    drop(page, ("mended.csv", log("2 09:30,a,16", "2 09:45,a,32")))
    field(page, "Events already stored for these days").select_option("true")
    button(page, "Add to the stream").click()
    expect(page.locator("#notice")).to_contain_text("Stored")
    assert [row["value"] for row in stream.observations(variable="amount")] == [1, 16, 32, 8]
