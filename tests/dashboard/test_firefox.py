"""The main path in Firefox, by Selenium: Playwright drives only its own build of Firefox."""

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.dashboard.pages import cafe_sales
from tests.support.redis_servers import require_program


@pytest.fixture
def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = require_program("firefox-esr")
    options.add_argument("-headless")
    service = webdriver.FirefoxService(require_program("geckodriver"))
    with webdriver.Firefox(options, service) as browser:
        yield browser


def test_a_file_a_later_one_and_details_are_added_and_forecast(firefox, server, stream, tmp_path):
    def find(path):
        wait = WebDriverWait(firefox, 90, poll_frequency=0.1)
        return wait.until(lambda _: firefox.find_element(By.XPATH, path), message=path)

    def shows(text):
        find(f"//body[contains(., '{text}')]")

    def pick(name, text):
        (tmp_path / name).write_text(text, "utf-8")
        find("//input[@type='file']").send_keys(str(tmp_path / name))

    def choose(label, value):
        find(f"//select[@aria-label='{label}']/option[@value='{value}']").click()

    def press(name):
        find(f"//button[normalize-space()='{name}' and not(@disabled)]").click()

    sales = cafe_sales(days=40, planned=0)
    first, later = sales[sales.date < "2024-10-10"], sales[sales.date >= "2024-10-10"]
    firefox.get(server.url)
    shows("Add a file")
    pick(f"{stream.name}.csv", first.to_csv(index=False))
    choose("Role of price", "known_ahead")
    press("Add as a new stream")
    shows("Stored 594 values")

    pick("later.csv", later.replace("Camden", "camden").to_csv(index=False))
    choose("Read camden as", "Camden")
    shows("It adds no series")
    press("Add to the stream")
    shows("Stored 126 values")

    pick("shops.csv", "Shop,Region\nCamden,north\nBrixton,south\n")
    shows("2 rows for 6 locations")
    press("Add to the stream")
    shows("Gave 6 locations")
    shows("Wed 16 Oct 2024")
    find("//*[@id='forecast']//*[local-name()='path' and string-length(@d) > 50]")
    status = stream.status()
    assert (status["series"], status["settings"]["known_ahead"]) == (9, ["price"])
