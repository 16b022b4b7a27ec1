"""The views of a shop's sales say what the API says."""

import re

import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import (
    LONG_SHOP,
    PHONE,
    button,
    download,
    enter,
    field,
    open_tab,
    shown_number,
)


@pytest.fixture
def ask(server, cafes):
    def get(route, **query):
        answer = server.http.get(f"/v1/streams/{cafes.name}/{route}", params=query)
        return answer.raise_for_status().json()

    return get


@pytest.fixture
def tea(visit, server, cafes):
    page = visit(server, f"stream={cafes.name}&location=Camden/tea")
    expect(page.locator("#forecast .figures")).to_be_visible()
    return page


def test_the_forecast_and_its_parts(tea, ask):
    (split,) = ask("explain", location="Camden/tea", horizon=1)
    assert shown_number(tea.locator("#forecast dd").nth(1)) == pytest.approx(split["mean"], abs=0.5)
    expect(tea.locator(".sum")).to_contain_text("Effect of price")
    *parts, whole = map(shown_number, tea.locator(".sum dd").all())
    assert whole == pytest.approx(split["mean"], abs=0.5) == sum(parts)
    assert parts[1] == pytest.approx(split["effect_price"], abs=0.5)


def test_a_typed_name_chooses_its_series_or_says_that_none_matches(tea):
    title, location = tea.locator("#forecast h2"), field(tea, "Location")
    enter(tea, "Location", "brixton coffee")
    expect(title).to_have_text("Brixton/coffee")
    location.fill("Camden/tea")
    tea.keyboard.press("Tab")
    expect(title).to_have_text("Camden/tea")
    enter(tea, "Location", "Camden cocoa")
    expect(tea.locator(".controls .error")).to_have_text("No match for “Camden cocoa”")
    expect(location).to_have_value("Camden/tea")
    location.click()
    tea.get_by_role("option", name="Camden/bagel").click()
    expect(title).to_have_text("Camden/bagel")


def test_a_horizon_is_typed_in_words(tea):
    for text, last in {
        "30 days": "Fri 15 Nov",
        "14 steps": "Wed 30 Oct",
        "3 weeks": "Wed 6 Nov",
    }.items():
        enter(tea, "Horizon", text)
        expect(tea.locator("#forecast dt").last).to_have_text(last)
        expect(field(tea, "Horizon")).to_have_value(text)
    enter(tea, "Horizon", "abc")
    expect(tea.locator(".controls .error")).to_contain_text("30 days or 2 weeks")
    expect(tea.locator("#forecast dt").last).to_have_text("Wed 6 Nov")


def test_a_new_heading_never_stands_over_old_figures_or_an_old_download(tea, cafes):
    enter(tea, "Horizon", "abc")
    tea.route(re.compile("/(history|accuracy)"), lambda route: None)  # never answered
    enter(tea, "Location", "Brixton/coffee")
    expect(tea.locator("#forecast h2")).to_have_text("Brixton/coffee")
    assert not tea.locator("main").locator(".figures, .chart, .sum, #trust a").count()
    name, table = download(tea, "Download CSV")
    assert name == f"{cafes.name}-Brixton_coffee-units-forecast.csv"
    assert set(table["location"]) == {"Brixton/coffee"}
    assert table["mean"][0] == pytest.approx(cafes.forecast("Brixton/coffee")[0]["mean"])


def test_the_chart_zooms_and_takes_dates(tea):
    first, last, chart = field(tea, "From"), field(tea, "To"), tea.locator("#forecast .pointer")
    button(tea, "All").click()
    expect(first).to_have_value("2024-01-11")
    first.fill("2024-03-01")
    last.fill("2024-03-31")
    chart.press("End")
    expect(tea.locator(".tip")).to_contain_text("Sun 31 Mar 2024")
    chart.press("Home")
    expect(tea.locator(".tip")).to_contain_text("Fri 1 Mar 2024")
    button(tea, "Zoom out").click()
    expect(first).to_have_value("2024-02-15")
    expect(last).to_have_value("2024-04-15")

    box = chart.bounding_box()
    tea.mouse.move(box["x"] + box["width"] / 2, box["y"] + 100)
    tea.mouse.down()
    tea.mouse.move(box["x"] + box["width"] + 5, box["y"] + 100)
    tea.mouse.up()
    expect(first).to_have_value(re.compile("2024-03-1"))
    expect(last).to_have_value("2024-04-15")
    button(tea, "Recent").click()
    expect(last).to_have_value("2024-10-30")


def test_a_threshold_gives_the_chance_and_the_time_of_crossing(tea, ask):
    button(tea, "Threshold").click()
    enter(tea, "Level", "60")
    (crossing,) = ask("crossing", location="Camden/tea", above=60)
    chance = tea.locator("#tool .figures dd")
    assert 0.01 < crossing["p_crossing"] < 0.99
    expect(chance).to_contain_text("above 60 at least once")
    assert int(chance.inner_text().split("%")[0]) == pytest.approx(
        100 * crossing["p_crossing"], abs=0.51
    )
    expect(tea.locator("svg .threshold")).to_have_count(1)

    field(tea, "When it").select_option(label="Adds up past")
    enter(tea, "Level", "200")
    (stock,) = ask("crossing", location="Camden/tea", above=200, cumulative=True)
    expect(chance).to_contain_text("over 99%that it adds up to over 200")
    expect(tea.locator(".pairs dd").nth(1)).to_contain_text(f"{stock['time_q50'][8:10]} Oct")


def test_a_what_if_shows_both_forecasts(tea, cafes):
    button(tea, "What if").click()
    expect(tea.locator("#tool")).to_contain_text("Planned: 3")
    field(tea, "Until").select_option(label="Wed 23 Oct")
    enter(tea, "Were", "2")
    expect(tea.locator("#forecast .legend")).to_contain_text("If price were 2")
    expect(tea.locator("#forecast svg").locator(".mean, .what-if")).to_have_count(2)
    planned = cafes.forecast("Camden/tea")
    offer = [row | {"variable": "price", "value": 2} for row in planned[:7]]
    offer = [{key: row[key] for key in ("time", "location", "variable", "value")} for row in offer]
    tried = cafes.scenario(offer, "Camden/tea")
    sums = [sum(row["mean"] for row in rows[:7]) for rows in (planned, tried)]
    cells = tea.locator("#tool tbody tr").first.locator("td")
    assert [shown_number(cells.nth(at)) for at in (1, 2)] == pytest.approx(sums, abs=5)
    assert sums[1] > 1.5 * sums[0]
    change = f"Change, 17.23 Oct.*{sums[1] / sums[0] - 1:.1%}"
    expect(tea.locator("#tool .figures")).to_contain_text(re.compile(change, re.DOTALL))
    name, table = download(tea, "Download CSV")
    assert "if-price-2" in name
    assert table["mean"].tolist() == pytest.approx([row["mean"] for row in tried])


def test_a_small_series_is_judged_by_its_own_forecasts(visit, server, cafes, ask):
    page = visit(server, f"stream={cafes.name}&location=Camden/bagel")
    (own,), (everything,) = ask("accuracy", location="Camden/bagel"), ask("accuracy")
    evidence = f"Over {own['count']} past forecasts it missed by {own['mae']:#.3g} on average"
    assert own["mae"] < everything["mae"] / 3
    expect(page.locator("#trust")).to_contain_text(evidence)
    page.locator("#trust a").click()
    expect(page.locator("#verdict")).to_contain_text(evidence)
    expect(page.locator("#verdict")).to_contain_text("than those from repeating the week before")
    expect(page.locator("#verdict")).to_contain_text(f"over {everything['count']:,} forecasts")
    field(page, "Break down").select_option("location")
    expect(page.locator("#breakdown tbody tr")).to_have_count(9)


def test_past_forecasts_are_drawn_against_what_happened(tea, ask):
    open_tab(tea, "Accuracy")
    rows = [row for row in ask("past", location="Camden/tea") if row["actual"] is not None]
    expect(tea.locator("#past svg .past")).to_have_count(len({row["origin"] for row in rows}))
    newest = max(rows, key=lambda row: (row["time"], row["origin"]))
    field(tea, "To").fill(newest["time"][:10])
    expect(tea).to_have_url(re.compile("to="))
    tea.locator("#past .pointer").press("End")
    values = tea.locator(".tip div :last-child")
    expect(tea.locator(".tip")).to_contain_text("Replayed from")
    shown = [shown_number(values.nth(at)) for at in (0, 1)]
    assert shown == pytest.approx([newest["actual"], newest["mean"]], abs=0.5)


def test_the_table_searches_sorts_and_filters(visit, server, cafes, ask):
    page = visit(server, f"stream={cafes.name}&tab=table")
    names = page.locator("#table tbody a")
    sums = {row["location"]: row["mean"] for row in ask("forecast", over_steps=True)}
    button(page, "Sum, Thu 17 Oct to Wed 30 Oct").click()
    expect(names).to_have_text(sorted(sums, key=sums.get, reverse=True))
    assert shown_number(page.locator("tfoot .amount")) == pytest.approx(sum(sums.values()), abs=1)

    field(page, "product").select_option("tea")
    expect(names).to_have_text([f"{LONG_SHOP}/tea", "Camden/tea", "Brixton/tea"])
    field(page, "Search").fill("camd")
    expect(names).to_have_text(["Camden/tea"])
    _, table = download(page, "Download this table")
    assert table[["Location", "shop"]].values.tolist() == [["Camden/tea", "Camden"]]
    assert len(download(page, "Download every forecast")[1]) == 9 * 14
    names.click()
    expect(page.locator("#forecast h2")).to_have_text("Camden/tea")


def test_the_table_gives_totals_by_group_and_period(visit, server, cafes, ask):
    page = visit(server, f"stream={cafes.name}&tab=table")
    field(page, "Group by").select_option("shop")
    field(page, "Split by").select_option(label="Week")
    weeks = ["Week of 14 Oct", "Week of 21 Oct", "Week of 28 Oct"]
    expect(page.locator("#table th")).to_have_text(["shop", "Locations", *weeks])
    name, table = download(page, "Download this table")
    totals = [row for row in ask("total", group_by="shop", period="1w") if row["shop"] == "Camden"]
    camden = table.set_index("shop").loc["Camden"]
    assert name == f"{cafes.name}-units-by-shop-sum.csv"
    assert camden[weeks].tolist() == pytest.approx([row["mean"] for row in totals])
    assert camden[f"{weeks[0]}, 80% to"] == pytest.approx(totals[0]["q90"])

    field(page, "Split by").select_option(label="Month")
    page.get_by_role("link", name="Camden", exact=True).click()
    expect(page.locator("#table tbody a")).to_have_count(3)
    (october,) = ask("total", where="shop:Camden", period="1mo")
    assert shown_number(page.locator("tfoot .amount")) == pytest.approx(october["mean"], abs=1)


def test_long_names_stay_whole_on_a_phone(visit, server, cafes):
    page = visit(server, f"stream={cafes.name}&tab=table&search=harbour", **PHONE)
    expect(page.locator("#table tbody tr")).to_have_count(3)
    overflows = "(node) => node.scrollWidth > node.clientWidth"
    assert not any(part.evaluate(overflows) for part in page.locator("td, .scroll").all())
    page.get_by_text(f"{LONG_SHOP}/tea").tap()
    expect(page.locator("#forecast .figures")).to_be_visible()
    assert not any(part.evaluate(overflows) for part in page.locator("html, h2, dt, dd").all())
