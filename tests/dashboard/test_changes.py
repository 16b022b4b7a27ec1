"""Adding a second file, details and settings: the page shows what will change before it does."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from lagcast_core.holidays import is_region
from tests.dashboard.pages import PHONE, button, drop, enter, field, open_tab
from tests.support.published import log
from tests.support.reading import workbook

ADD, JOIN = "Add as a new stream", "Add to the stream"


def sales(start="2024-03-01", days=14, shops=("Café", "Brixton"), form="%F", **columns):
    dates = pd.date_range(start, periods=days).strftime(form)
    index = pd.MultiIndex.from_product(
        [dates, shops, ["tea", "cake"]], names=["Date", "Shop", "Product"]
    )
    return pd.DataFrame(columns or {"Units": 5}, index).to_csv()


@pytest.fixture
def opened(visit, server, stream):
    """Stores a table, and opens its stream."""

    def opened(table, tab="", browser={}, **options):  # noqa: B006
        stream.observe_bytes(table.encode(), **options)
        page = visit(server, f"stream={stream.name}&tab={tab}", **browser)
        expect(page.locator("h1")).to_have_text(stream.name)
        return page

    return opened


@pytest.fixture
def home(visit, server):
    page = visit(server)
    expect(button(page, "Add a file")).to_be_visible()
    return page


def test_a_dropped_file_is_offered_to_the_open_stream_and_its_new_names_are_mapped(opened, stream):
    page = opened(sales(Units=5, Price=2), known_ahead="Price")
    drop(page, ("next.csv", sales("2024-03-15", 7, ["Cafe", "Brixton"], Qty=6, price=2)))
    expect(field(page, "Add it to")).to_have_value(stream.name)
    expect(field(page, "Role of price")).to_have_value("known_ahead")
    expect(page.locator(".names")).to_contain_text(re.compile("Is it “Café”.*Is it “Units”"))
    field(page, "Read Cafe as").select_option("Café")
    field(page, "Read Qty as").select_option("Units")
    expect(page.locator(".changes")).to_contain_text("It adds no series")
    button(page, JOIN).click()
    expect(page.locator("#notice")).to_contain_text("Stored 56 values")
    assert (stream.status()["series"], stream.status()["origin"][:10]) == (4, "2024-03-21")


def test_series_that_were_added_by_mistake_can_be_removed(opened, stream):
    stream.observe_bytes(sales(shops=["Cafe"]).encode())
    page = opened(sales(), "settings")
    button(page, "Remove series").click()
    field(page, "Remove by").select_option("Shop")
    field(page, "Name").fill("Cafe")
    button(page, "Remove").click()
    expect(page.locator("#notice")).to_contain_text("Removed 28 values of “Cafe”")
    assert stream.status()["series"] == 4


def test_two_files_of_the_same_columns_and_dates_become_two_streams(home, stream, server):
    table = "date,units\n2024-03-01,{0}\n2024-03-02,{0}\n"
    drop(home, (f"{stream.name}.csv", table.format(1)), (f"{stream.name}b.csv", table.format(2)))
    button(home, ADD).click()
    expect(field(home, "Stream name")).to_have_value(f"{stream.name}b")
    button(home, ADD).click()
    expect(home.locator("h1")).to_have_text(f"{stream.name}b")
    assert [row["value"] for row in stream.observations()] == [1, 1]
    server.http.delete(f"/v1/streams/{stream.name}b")


def test_dates_in_the_other_order_or_a_year_ahead_are_warned_of(opened):
    page = opened(sales("2024-01-01", 152, form="%d/%m/%Y"))
    drop(page, ("june.csv", sales("2024-06-01", 7, form="%m/%d/%Y", Units=6)))
    expect(page.locator(".changes")).to_contain_text(
        re.compile(
            "replaces 20 stored values.*day first, as before. If they are not, set “Date order”"
        )
    )
    field(page, "Date order").select_option("mdy")
    expect(page.locator(".changes")).to_have_text(re.compile(r"It adds no series\.\s*$"))
    button(page, "Cancel").click()
    drop(page, ("later.csv", sales("2025-06-01", 7)))
    expect(page.locator(".changes")).to_contain_text("begins on 2025-06-01, long after")


def test_a_table_of_shops_reaches_their_products_and_a_misspelt_row_is_mapped(opened, stream):
    page = opened(sales())
    rows = "Café,north,2019-05-01,51.5,0\nbrixton,south,2020-01-01,51.4,0"
    drop(page, ("shops.csv", f"Shop,Region,Opened,Latitude,Longitude\n{rows}"))
    expect(field(page, "The file holds")).to_have_value("places")
    expect(page.locator(".outcome")).to_contain_text("1 of its rows matches no location")
    field(page, "Read brixton as").select_option("Brixton")
    expect(page.locator(".summary")).to_contain_text("2 rows for 4 locations")
    button(page, JOIN).click()
    expect(page.locator("#notice")).to_contain_text("Gave 4 locations the details")
    assert [row["Region"] for row in stream.total(group_by="Region", horizon=1)] == [
        "north",
        "south",
    ]
    open_tab(page, "Map")
    expect(page.locator("#field canvas:visible")).to_have_attribute(
        "aria-label", re.compile("^Map")
    )


def test_details_come_from_the_chosen_sheet(opened, stream):
    sheets = {
        name: [["Shop", name], ["Café", "a"], ["Brixton", "b"]] for name in ("Owner", "Region")
    }
    page = opened(sales())
    drop(page, ("shops.xlsx", workbook(**sheets)))
    field(page, "Sheet").select_option("Region")
    expect(page.locator(".summary")).to_contain_text("2 rows for 4 locations")
    field(page, "Sheet").select_option("Owner")
    expect(field(page, "Role of Owner")).to_have_value("attribute")
    button(page, JOIN).click()
    expect(page.locator("#notice")).to_be_visible()
    assert {row["Owner"] for row in stream.locations()} == {"a", "b"}


def test_a_log_has_its_zones_as_locations(home, stream):
    trips = log(60, trip_id=lambda _, row: 100_000 + row, zone_id=lambda _, row: row % 3)
    drop(home, ("bare.csv", trips.to_csv(index=False)))
    expect(home.locator(".outcome")).to_contain_text("look like events")
    button(home, "Cancel").click()
    trips = trips.rename(columns={"zone_id": "pickup_zone"}).assign(passengers=2, fare=7.5)
    drop(home, (f"{stream.name}.csv", trips.to_csv(index=False)))
    button(home, ADD).click()
    expect(home.locator("#notice")).to_be_visible()
    assert (stream.status()["locations"], stream.status()["variables"]) == (3, 3)


def test_a_picture_is_not_a_table(home):
    drop(home, ("chart.png", home.screenshot(clip={"x": 0, "y": 0, "width": 9, "height": 9})))
    expect(home.locator(".outcome .error")).to_contain_text("a picture, not a table")


def test_a_stream_that_is_deleted_meanwhile_is_not_made_again(opened, stream, server):
    page = opened(sales())
    drop(page, ("next.csv", sales("2024-03-15")))
    expect(button(page, JOIN)).to_be_enabled()
    stream.delete()
    expect(page.locator("dialog[open] .error")).to_contain_text("has been deleted")
    expect(button(page, JOIN)).to_be_disabled()
    assert server.http.get(f"/v1/streams/{stream.name}").status_code == 404


def test_inputs_are_marked_afterwards_but_not_every_variable(opened, stream):
    table = "date,units,price,offer\n" + "".join(f"2024-03-{d:02},5,2,tv\n" for d in range(1, 15))
    page = opened(table, "settings")
    for name in "units", "price", "offer":
        field(page, name).check()
    button(page, "Save").click()
    expect(page.locator(".inputs .error")).to_contain_text("none would be left to forecast")
    field(page, "units").uncheck()
    button(page, "Save").click()
    expect(page.locator("#settings")).to_contain_text(
        re.compile("offer was marked must be added again.*Saved")
    )
    assert (stream.status()["series"], stream.status()["settings"]["known_ahead"]) == (
        1,
        ["price", "offer"],
    )


def test_a_what_if_chooses_among_the_labels_of_a_text_input(opened, stream):
    offers = ["tv" if day % 5 in (0, 3) or day % 11 == 0 else "none" for day in range(150)]
    table = pd.DataFrame(
        {"date": pd.date_range("2024-01-01", periods=164), "offer": offers + ["none"] * 14}
    )
    table["units"] = pd.Series([200 if offer == "tv" else 100 for offer in offers])
    page = opened(table.to_csv(index=False), known_ahead="offer")
    stream.refit()
    button(page, "What if").click()
    expect(page.locator("#tool")).to_contain_text("Planned: none")
    field(page, "Were").select_option("tv")
    expect(page.locator("#tool .figures")).to_contain_text(re.compile(r"\+\d{2,3}\.\d%"))


def test_a_longer_step_asks_how_values_combine(opened, stream):
    page = opened(sales("2024-03-04", 28), "settings")
    enter(page, "Step", "1 week")
    expect(page.locator("#settings .error")).to_contain_text("Choose how")
    field(page, "Values within a step").select_option("sum")
    button(page, "Save").click()
    expect(page.locator("#settings")).to_contain_text("Saved")
    assert stream.history("Café/tea", steps=1)[0]["value"] == 35


def test_on_a_phone_a_refusal_is_in_view_and_unsaved_settings_are_asked_about(opened):
    page = opened(sales(Units=5, Price=2), "settings", PHONE)
    field(page, "Horizon").fill("soon")
    button(page, "Save").evaluate("(save) => save.scrollIntoView()")
    button(page, "Save").click()
    expect(page.locator("#settings .error")).to_be_in_viewport()
    open_tab(page, "Forecast")
    button(page, "Keep editing").click()
    expect(field(page, "Horizon")).to_have_value("soon")
    open_tab(page, "Forecast")
    button(page, "Discard the changes").click()
    expect(page.locator("#forecast")).to_be_visible()


def test_places_and_numbers_as_people_type_them(opened, stream):
    page = opened(sales(), "settings")
    field(page, "Highest: All variables").fill("1,500")
    for country, city, *expected in [
        ("Turkey", "Kolkata", "TR", "Asia/Kolkata"),
        ("Ukraine", "Kyiv", "UA", "Europe/Kyiv"),
        ("cote d'ivoire", "São Paulo", "CI", "America/Sao_Paulo"),
    ]:
        field(page, "Time zone").fill(city)
        enter(page, "Public holidays", country)
        expect(field(page, "Time zone")).to_have_value(expected[1])
        assert stream.status()["settings"]["holidays"] == expected[0]
    assert stream.status()["settings"]["bounds"] == {"*": [None, 1500]}
    suggested = page.evaluate(
        "import('./assets/js/regions.js').then((m) => m.COUNTRIES.map(m.regionCode))"
    )
    assert len(suggested) > 200 and all(map(is_region, suggested))


@pytest.mark.parametrize("city", ["New York", "Berlin"])
def test_another_zone_keeps_the_dates_and_corrections_still_replace(opened, city):
    page = opened(sales(), "settings")
    enter(page, "Time zone", city)
    expect(page.locator("#settings")).to_contain_text("Saved")
    drop(page, ("next.csv", sales("2024-03-14", 8, Units=6)))
    expect(page.locator(".changes")).to_contain_text("replaces 4 stored values with different")
    expect(page.locator(".facts")).to_contain_text("Thu 14 Mar 2024")


def test_a_log_that_is_added_again_is_warned_of(opened):
    page = opened(sales(), kind="events")
    drop(page, ("again.csv", sales()))
    expect(page.locator(".changes")).to_contain_text("56 values equal stored events")
