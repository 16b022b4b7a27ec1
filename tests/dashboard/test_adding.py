"""Adding files, changing settings and deleting streams, as a user does."""

import io
import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from lagcast_client import Client
from tests.dashboard.pages import button, cafe_sales, drop, enter, field, open_tab
from tests.support.server import Server, eventually

KEY, READ_KEY = "a-long-enough-secret-key", "a-key-that-only-reads"
ADD, JOIN = "Add as a new stream", "Add to the stream"


def sales(first, last):
    rows = [f"2024-03-{day:02},{shop},{day}" for day in range(first, last + 1) for shop in "AB"]
    return "\n".join(["date,shop,units", *rows])


@pytest.fixture
def page(visit, server):
    page = visit(server)
    expect(button(page, "Add a file")).to_be_visible()
    return page


def test_a_preview_stores_nothing_until_its_roles_are_right(page, server, stream):
    table = cafe_sales(days=20, planned=3).assign(till=7.5)
    drop(page, (f"{stream.name}.csv", table.to_csv(index=False)))
    expect(field(page, "Role of shop")).to_have_value("location")
    field(page, "Role of till").select_option(label="Not used")
    field(page, "Role of price").select_option(label="Input known ahead")
    expect(page.locator(".summary")).to_contain_text("387 values in 18 series")
    assert server.http.get(f"/v1/streams/{stream.name}").status_code == 404

    button(page, ADD).click()
    expect(page.locator("#notice")).to_contain_text("Stored 387 values")
    expect(page.locator("#forecast h2")).to_have_text("Brixton/bagel")
    status = stream.status()
    assert (status["series"], status["settings"]["known_ahead"]) == (9, ["price"])


def test_a_time_and_an_id_in_several_columns_can_be_pointed_out(page, stream):
    rows = [
        f"{hour:02}:00,2024-05-0{day},{a},{b},{hour + day}.5"
        for day in (1, 2)
        for hour in range(24)
        for a, b in [(1, 10), (1, 20), (2, 10)]
    ]
    drop(page, (f"{stream.name}.csv", "\n".join(["at,on,a,b,level", *rows])))
    for name, role in {"at": "time", "on": "time", "a": "location", "b": "location"}.items():
        field(page, f"Role of {name}").select_option(role)
    expect(page.locator(".summary")).to_contain_text("144 values in 3 series")
    button(page, ADD).click()
    expect(page.locator(".facts")).to_contain_text("hourly")
    assert [row["location"] for row in stream.series()] == ["1/10", "1/20", "2/10"]
    assert stream.status()["origin"] == "2024-05-02T23:00:00Z"


def test_a_log_in_json_is_counted_as_events(page, stream):
    times = pd.date_range("2024-03-01", periods=600, freq="317s").astype(str)
    log = pd.DataFrame({"time": times, "location": ["Harbour", "Airport"] * 300})
    drop(page, (f"{stream.name}.json", log.to_json(orient="records")))
    expect(page.locator(".outcome")).to_contain_text("look like events")
    field(page, "Each row is").select_option(label="An event: count the rows")
    button(page, ADD).click()
    expect(page.locator("#notice")).to_contain_text("Stored 600 values")
    assert stream.status()["settings"]["kind"] == "events"


def test_a_workbook_offers_its_sheets(page, stream):
    workbook = io.BytesIO()
    with pd.ExcelWriter(workbook) as writer:
        for name, first in {"North's": 1, "South": 100}.items():
            columns = {"date": pd.date_range("2024-01-01", periods=5), "sales": first}
            pd.DataFrame(columns).to_excel(writer, sheet_name=name, index=False)
    file = {
        "name": f"{stream.name}.xlsx",
        "mimeType": "application/zip",
        "buffer": workbook.getvalue(),
    }
    with page.expect_file_chooser() as chooser:
        button(page, "Add a file").click()
    chooser.value.set_files(file)
    expect(field(page, "Sheet").locator("option")).to_have_text(["Automatic", "North's", "South"])
    expect(button(page, ADD)).to_be_disabled()
    field(page, "Sheet").select_option("South")
    button(page, ADD).click()
    expect(page.locator("#forecast .figures")).to_contain_text("Last observed100")


def test_a_refusal_names_the_control_that_settles_it(page, stream):
    problem = page.locator(".outcome .error")
    drop(page, ("blank.csv", "time,value\n"))
    expect(problem).to_have_text("The table has no row with a value.")
    button(page, "Cancel").click()

    months = "".join(f"01/{month:02}/2024,{month}\n" for month in range(1, 12))
    drop(page, (f"{stream.name}.csv", f"date,sales\n{months}01/12/2024,closed\n"))
    expect(problem).to_have_text(re.compile(r"is ambiguous: .* 2024\. Set “Date order”\.$"))
    field(page, "Date order").select_option(label="Day, month, year")
    expect(problem).to_contain_text("Row 12, column 'sales': 'closed' is not a number")
    enter(page, "Text that means no value", "closed")
    expect(page.locator(".summary")).to_contain_text("monthly, Jan 2024 to Nov 2024")
    button(page, ADD).click()
    expect(page.locator("#forecast .figures")).to_contain_text("Dec 2024")


def test_next_weeks_file_joins_its_stream(visit, server, stream):
    stream.observe_bytes(sales(1, 7).encode())
    page = visit(server, f"stream={stream.name}")
    with page.expect_file_chooser() as chooser:
        button(page, "Add data").click()
    chooser.value.set_files(
        {"name": "2.csv", "mimeType": "text/csv", "buffer": sales(7, 14).encode()}
    )
    expect(page.locator(".changes")).to_contain_text("2 of its values are already stored")
    button(page, JOIN).click()
    expect(page.locator("#notice")).to_contain_text("16 values from 2.csv. 2 of them replaced")
    expect(page.locator("#forecast .figures")).to_contain_text("Last observed14Thu 14 Mar")

    drop(page, (f"{stream.name}.csv", sales(15, 16).replace("A", "Y").replace("B", "Z")))
    expect(field(page, "Stream name")).to_have_value(f"{stream.name}-2")
    field(page, "Add it to").select_option(stream.name)
    expect(page.locator(".outcome")).to_contain_text("Is it the right stream?")


def test_files_dropped_together_are_all_added(page, stream):
    places = "shop,lat,lon,region\nA,51.5,-0.1,south\nB,53.5,-2.2,north\n"
    files = ("locations.csv", places), (f"{stream.name}.csv", sales(1, 7)), ("2.csv", sales(8, 14))
    drop(page, *files)
    expect(page.locator("dialog[open] footer")).to_contain_text("2 more files")
    button(page, ADD).click()
    for name in "2.csv", "locations.csv":
        expect(page.locator("dialog[open] h2")).to_have_text(name)
        expect(field(page, "Add it to")).to_have_value(stream.name)
        button(page, JOIN).click()
    expect(page.locator("#notice")).to_contain_text("from 2.csv. Gave 2 locations")
    assert stream.status()["observations"] == 28
    assert [(row["region"], row["latitude"]) for row in stream.locations()] == [
        ("south", 51.5),
        ("north", 53.5),
    ]
    open_tab(page, "Map")
    expect(page.locator("#field canvas:visible")).to_have_attribute(
        "aria-label", re.compile("^Map")
    )


def test_escape_during_an_upload_leaves_no_stream(page, server, stream):
    held = []
    page.route("**/observations?*", lambda route: held.append(route))
    drop(page, (f"{stream.name}.csv", sales(1, 7)))
    with page.expect_request("**/observations?*"):
        button(page, ADD).click()
    eventually(lambda: page.evaluate("1") and held)
    stored = held[0].fetch()
    assert stream.status()["observations"] == 14
    page.keyboard.press("Escape")
    expect(page.locator("dialog[open]")).to_have_count(0)
    with page.expect_response(lambda answer: answer.request.method == "DELETE"):
        held[0].fulfill(response=stored)
    assert server.http.get(f"/v1/streams/{stream.name}").status_code == 404
    assert stream.name not in page.url
    expect(page.get_by_text(stream.name)).to_have_count(0)


def test_settings_change_together_or_not_at_all(visit, server, stream):
    stream.observe_bytes(sales(1, 28).encode())
    page = visit(server, f"stream={stream.name}&tab=settings")
    expect(field(page, "Step")).to_have_attribute("placeholder", "Automatic: 1 day")
    typed = {"Horizon": "3 weeks", "Step": "1 week", "Time zone": "berlin"}
    for label, text in (typed | {"Highest: All variables": "20,5"}).items():
        field(page, label).fill(text)
    field(page, "Values within a step").select_option("sum")
    enter(page, "Public holidays", "Atlantis")
    expect(page.locator("#settings .error")).to_contain_text("No holidays are known for 'ATLANTIS'")
    assert stream.status()["step"] == "1d"

    enter(page, "Public holidays", "Germany")
    expect(page.locator("#settings")).to_contain_text("Saved")
    wanted = {"step": "1w", "horizon": 3, "timezone": "Europe/Berlin", "holidays": "DE"}
    settings = stream.status()["settings"]
    assert {name: settings[name] for name in wanted} == wanted
    assert settings["bounds"] == {"*": [None, 20.5]}
    expect(field(page, "Horizon")).to_have_value("3 weeks")
    expect(field(page, "Time zone")).to_have_value("Europe/Berlin")

    enter(page, "Step", "")
    expect(field(page, "Step")).to_have_attribute("placeholder", "Automatic: 1 day")
    assert stream.status()["settings"]["holidays"] == "DE"


def test_a_variable_becomes_an_input_afterwards(visit, server, stream):
    stream.observe(cafe_sales(days=20, planned=3))
    page = visit(server, f"stream={stream.name}&tab=settings")
    field(page, "price").check()
    button(page, "Save").click()
    expect(page.locator(".facts")).to_contain_text(re.compile("^9 series.*Wed 16 Oct 2024"))
    assert stream.status()["settings"]["known_ahead"] == ["price"]
    expect(field(page, "price")).to_be_checked()


def test_a_stream_is_deleted_only_after_a_confirmation(visit, server, stream):
    stream.observe_bytes(sales(1, 7).encode())
    page = visit(server, f"stream={stream.name}&tab=settings")
    button(page, "Delete stream").click()
    expect(page.locator("dialog[open]")).to_contain_text("14 stored values")
    page.keyboard.press("Enter")
    expect(page.locator("dialog[open]")).to_have_count(0)
    assert stream.status()["observations"] == 14

    button(page, "Delete stream").click()
    button(page, "Delete").click()
    expect(page.locator("#notice")).to_contain_text(f"Deleted “{stream.name}”")
    assert server.http.get(f"/v1/streams/{stream.name}").status_code == 404


def test_a_new_user_gives_the_key_and_outlasts_an_outage_and_a_reader_cannot_write(visit, tmp_path):
    with Server(tmp_path, env={"LAGCAST_API_KEY": KEY, "LAGCAST_READ_KEY": READ_KEY}) as server:
        page = visit(server)
        enter(page, "API key", "wrong")
        expect(page.get_by_text("That key was not accepted.")).to_be_visible()
        enter(page, "API key", KEY)
        expect(page.get_by_text("Drop a file, get its forecast")).to_be_visible()

        server.kill()
        expect(page.locator("#connection")).to_contain_text("does not answer")
        drop(page, ("Énergie 2024.csv", sales(1, 7)))
        expect(page.locator("dialog[open] .error")).to_have_text("The service does not answer.")
        server.start()
        button(page, ADD).click()
        expect(page.locator("h1")).to_have_text("Energie_2024")
        expect(page.locator("#connection")).to_be_hidden()
        assert KEY not in page.url

        button(page, "Lock").click()
        enter(page, "API key", READ_KEY)
        expect(page.get_by_text("Read-only", exact=True)).to_be_visible()
        for tab in "Map", "Settings":
            open_tab(page, tab)
            expect(page.locator("#field canvas:visible, #settings form")).to_be_visible()
            expect(page.get_by_role("button", name=re.compile("Add|Delete|Save"))).to_have_count(0)
        expect(field(page, "Step")).to_be_disabled()
        drop(page, ("more.csv", sales(8, 9)))
        expect(page.locator("#notice")).to_contain_text("may only read")
        expect(page.locator("dialog[open]")).to_have_count(0)
        assert len(Client(server.url, api_key=KEY).streams()) == 1
