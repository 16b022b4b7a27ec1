"""What a user does on the page, and the sales that the tests show there."""

import numpy as np
import pandas as pd

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
LONG_SHOP = "The Old Market Hall Coffee House and Reading Rooms on Harbour Street"
SHOPS = {"Camden": 1, "Brixton": 0.7, LONG_SHOP: 1.5}
PRODUCTS = {"tea": 40, "coffee": 120, "bagel": 1.4}


def cafe_sales(days=280, planned=28):
    """Up to Wednesday 16 October 2024. A week's offer doubles sales, and none is planned."""
    random = np.random.default_rng(0)
    dates = pd.date_range(end="2024-10-16", periods=days).union(
        pd.date_range("2024-10-17", periods=planned)
    )
    past, frames = np.arange(len(dates)) < days, []
    for shop, size in SHOPS.items():
        for product, usual in PRODUCTS.items():
            offer = np.repeat(random.random(len(dates)) < 0.25, 7)[: len(dates)]
            offer[days - 14 :] = False
            units = random.poisson(usual * size * (1 + offer) * (1 + 0.3 * (dates.day_of_week > 4)))
            columns = {"units": np.where(past, units, np.nan), "price": np.where(offer, 2.0, 3.0)}
            frames.append(pd.DataFrame({"date": dates, "shop": shop, "product": product} | columns))
    return pd.concat(frames, ignore_index=True)


def drop(page, *files):
    """Each file is a name, and its text or bytes."""
    contents = [
        (name, [*(body.encode() if isinstance(body, str) else body)]) for name, body in files
    ]
    transfer = page.evaluate_handle(
        """(files) => {
            const transfer = new DataTransfer();
            for (const [name, bytes] of files) {
                transfer.items.add(new File([new Uint8Array(bytes)], name));
            }
            return transfer;
        }""",
        contents,
    )
    page.dispatch_event("main", "drop", {"dataTransfer": transfer})


def field(page, label):
    return page.get_by_label(label, exact=True)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def enter(page, label, text):
    field(page, label).fill(text)
    page.keyboard.press("Enter")


def open_tab(page, name):
    page.locator(".tabs").get_by_text(name).click()


def download(page, name):
    """Presses a button, and gives the name of the file that comes and its table."""
    with page.expect_download() as started:
        button(page, name).click()
    return started.value.suggested_filename, pd.read_csv(started.value.path())


def shown_number(locator):
    """The first number in an element's text."""
    return float(locator.inner_text().split()[0].replace(",", "").replace("\N{MINUS SIGN}", "-"))


def colours_on(canvas):
    return canvas.evaluate(
        """(canvas) => new Set(new Uint32Array(
            canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer
        )).size"""
    )
