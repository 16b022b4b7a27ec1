import io

import pandas as pd
import pytest

from lagcast_client import Client
from tests.library.shops import shop_sales
from tests.support.commands import lagcast

SALES = shop_sales(21)


def test_a_planners_cycle(server, stream_name, tmp_path):
    def plan(*arguments, code=0):
        return lagcast("plan", *arguments, "--stream", stream_name, "--url", server.url, code=code)

    stream, theirs, book = (
        Client(server.url).stream(stream_name),
        tmp_path / "t.csv",
        tmp_path / "p.xlsx",
    )
    stream.observe(SALES[:56])
    SALES[56:].assign(units=SALES.units * 1.5).to_csv(theirs, index=False)
    assert plan("publish", "weekly", "--horizon", "1w").stdout.startswith("weekly: 28 rows of 4")
    plan("upload", "theirs", theirs)
    made = plan("override", "weekly", "--where", "shop:7", "--add", 70, "--note", "a fair").stdout
    assert made.endswith("by +70\n")
    plan("show", "weekly", "--group-by", "shop", "--over-steps", "--output", book)
    totals = pd.read_excel(book, engine="openpyxl", dtype={"shop": object}).set_index("shop")
    assert (totals["mean"] - totals.original).to_dict() == pytest.approx({"7": 70, "12": 0})
    assert totals.time["7"] == pd.Timestamp("2024-01-15")

    stream.observe(SALES[56:])
    lines = [line.split() for line in plan("report", "weekly", "theirs").stdout.splitlines()]
    assert [line[1] for line in lines] == ["plan", "weekly", "theirs", "lagcast", "seasonal_naive"]
    assert lines[2][2:5] == ["28", "50.0%", "+50.0%"]
    (override,) = pd.read_csv(io.StringIO(plan("list", "weekly").stdout), dtype=str).id
    plan("take-back", "weekly", override)
    plan("delete", "theirs")
    assert "there are 'weekly'" in plan("show", "theirs", code=1).stderr
    assert stream.overrides("weekly") == []


def test_a_backtest_takes_a_rival(tmp_path):
    SALES.to_csv(sales := tmp_path / "sales.csv", index=False)
    SALES.assign(units=SALES.units * 2).to_csv(rival := tmp_path / "rival.csv", index=False)
    lines = lagcast("backtest", sales, "--horizon", 2, "--rival", rival).stdout.splitlines()
    assert lines[0].endswith("rival WAPE") and lines[1].endswith("100.0%")
