"""Makes the manual's pictures, and the output under its examples: `python -m docs.refresh`.

It needs what the tests need. Name some of the jobs at the end of this file to run only those.
"""

import shutil
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from lagcast_client import Client
from lagcast_service.cli.demo import HISTORY_HOURS, SHOWN, STREAM
from lagcast_service.simulation import SimulatedField
from tests.support.browser import chromium
from tests.support.examples import PAGES, QUOTED_CELL, run_example
from tests.support.server import Server

DOCS = Path(__file__).parent


def refresh_guide(name, folder, url):
    printed = run_example(name, folder, url).printed

    def with_output(match):
        return f"```python\n{match[1]}```\n\n```text\n{printed[match[1].strip()]}```"

    PAGES[name].write_text(QUOTED_CELL.sub(with_output, PAGES[name].read_text()))
    if (picture := folder / f"{name}.png").exists():
        shutil.copy(picture, DOCS / "guides")


def refresh_dashboard(folder, url):
    """The demo's weather with one planted fault, and the preview of the shops' sales."""
    hour = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    field = SimulatedField(hour - timedelta(hours=HISTORY_HOURS))
    rows = [row for _ in range(HISTORY_HOURS) for row in field.advance()]
    [row for row in rows if row["location"] == SHOWN["location"]][-30][SHOWN["variable"]] += 45
    stream = Client(url).stream(STREAM)
    stream.set_locations(field.locations())
    stream.observe(rows)
    stream.refit()
    run_example("shops", folder)
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900}, device_scale_factor=1.5)
        page.set_default_timeout(120_000)
        page.goto(f"{url}/#stream={STREAM}&" + "&".join(map("=".join, SHOWN.items())))
        for text in "Series that lead this one", "past forecasts", "Anomaly":
            page.get_by_text(text).first.wait_for()
        page.screenshot(path=DOCS / "dashboard.png")
        page.locator("input[type=file]").first.set_input_files(folder / "sales.csv")
        page.get_by_label("Role of price").select_option("known_ahead")
        page.get_by_role("button", name="Add as a new stream").click(trial=True)
        page.get_by_role("dialog").screenshot(path=DOCS / "dashboard-adding.png")


if __name__ == "__main__":
    for job in sys.argv[1:] or [*PAGES, "dashboard"]:
        with TemporaryDirectory() as folder, Server(folder) as server:
            if job == "dashboard":
                refresh_dashboard(Path(folder), server.url)
            else:
                refresh_guide(job, Path(folder), server.url)
