"""The page's pure functions, run in the browser."""

import pandas as pd
import pytest


def test_times_and_numbers_read_as_the_user_wrote_them(run):
    times = {
        ("2024-10-27T02:00:00+01:00", "1h"): "27 Oct, 02:00",
        ("2024-01-01T08:15:30+05:30", "30s"): "1 Jan, 08:15:30",
        ("2024-02-29T00:00:00Z", "1mo"): "Feb 2024",
        ("2024-03-04", "1bd"): "Mon 4 Mar",
        ("2024-01-01T00:00:00-08:00", "1y"): "2024",
        (17, "1"): "step 17",
    }
    spelled = run("times", "return given.map((each) => m.timeLabel(...each))", list(times))
    assert spelled == list(times.values())
    numbers = {
        (1e12 + 42.25, 200): "1,000,000,000,042",
        (1.234e-6, 1e-6): "0.00000123",
        (2_345_678, 2e6): "2.35M",
        (42.5, 0): "42.5",
        (None, 1): "\N{EN DASH}",
    }
    spelled = run("format", "return given.map((each) => m.number(...each))", list(numbers))
    assert spelled == list(numbers.values())


def test_lengths_and_numbers_are_read_as_people_type_them(run):
    lengths = {
        "14": "14",
        "14 steps": "14",
        " 30 Days ": "30d",
        "2 weeks": "2w",
        "a month": "1mo",
        "2 quarters": "6mo",
        "10 working days": "10bd",
        "90min": "90min",
    } | dict.fromkeys(["abc", "", "0 days", "-3", "1.5 days", "5m", "a"])
    assert run("lengths", "return given.map(m.parseLength)", [*lengths]) == [*lengths.values()]
    numbers = {
        "2.5": 2.5,
        "2,5": 2.5,
        "0,125": 0.125,
        "-1,234.5": -1234.5,
        "1,500": 1500,
        "1 500": 1500,
        "1e3": 1000,
    }
    numbers |= dict.fromkeys(["lots", "", "1.2.3", "0x10"])
    assert run("format", "return given.map(m.parseNumber)", [*numbers]) == [*numbers.values()]


def test_ticks_follow_the_streams_clock_when_it_changes(run):
    hours = pd.date_range("2024-10-26", "2024-10-29", freq="h", tz="Europe/Berlin")
    rows = [{"time": hour.isoformat()} for hour in hours]
    ticks = run("times", "return m.timeTicks(m.placed(given), 3)", rows)
    assert ticks == [
        [hour.timestamp() * 1000, f"{hour.day} Oct"] for hour in hours if hour.hour == 0
    ]


def test_long_names_are_cut_where_they_stay_distinct(run):
    names = [
        f"The Old Market Hall Coffee House, {side} Entrance, Second Floor/{product}"
        for side in ("North", "South")
        for product in ("tea", "cake")
    ]
    script = """
        const pen = { measureText: (text) => ({ width: text.length }) };
        return m.shortened(pen, given, 40);
    """
    labels = run("charts/heat-map", script, names)
    assert len(set(labels)) == 4 and max(map(len, labels)) <= 40


@pytest.mark.parametrize(
    ("count", "coverage", "skill", "title"),
    [
        (9, 0.8, 0.5, "Too early to tell"),
        (200, 0.8, 0.3, "A good track record"),
        (200, 0.5, 0.3, "Less sure than it looks"),
        (200, 0.8, 0.01, "No better than a simple rule"),
        (200, 0.8, -0.2, "Worse than a simple rule"),
    ],
)
def test_a_verdict_follows_the_scores(run, count, coverage, skill, title):
    score = {"count": count, "mae": 1, "coverage": coverage, "skill": skill}
    stream = {"origin": "2024-01-01T00:00:00Z", "step": "1d", "steps": 100}
    assert run("trust", "return m.verdict(...given).title", [score, stream]) == title


@pytest.mark.parametrize(
    ("score", "title"),
    [
        ({"count": 14, "coverage": 0.6}, "A good track record"),
        ({"count": 98, "coverage": 0.6}, "Less sure than it looks"),
        ({"count": 14, "skill": -0.3}, "No better than a simple rule"),
        ({"count": 98, "skill": -0.3}, "Worse than a simple rule"),
        ({"skill": -0.3, "actual": 0.8, "forecast": 1}, "Too irregular to call step by step"),
        ({"skill": -0.3, "actual": 0.1, "forecast": 1}, "Worse than a simple rule"),
    ],
)
def test_a_verdict_warns_only_of_more_than_chance(run, score, title):
    usual = {"count": 98, "mae": 1, "rmse": 2, "forecast": 9, "actual": 9, "coverage": 0.8}
    stream = {"origin": "2024-10-16T00:00:00Z", "step": "1d", "steps": 99}
    given = [usual | {"skill": 0.3} | score, stream]
    assert run("trust", "return m.verdict(...given).title", given) == title


def test_served_and_replayed_scores_are_pooled_by_their_counts(run):
    rows = [
        {"source": "live", "count": 10, "mae": 1, "coverage": 1, "skill": 0.5},
        {"source": "held_out", "count": 30, "mae": 3, "coverage": 0.6, "skill": 0.25},
    ]
    rows[0] |= {"rmse": 1, "forecast": 100, "actual": 90}
    rows[1] |= {"rmse": 3, "forecast": 300, "actual": 350}
    pooled = {"count": 40, "served": 10, "mae": 2.5, "coverage": 0.7, "skill": 1 - 2.5 / 3.5}
    pooled |= {"rmse": 7**0.5, "forecast": 10, "actual": 11}
    assert run("trust", "return m.pooled(given)", rows) == pytest.approx(pooled)


def test_a_map_keeps_west_on_the_left_across_the_date_line(run):
    places = [{"longitude": at, "latitude": step} for step, at in enumerate([170, -175, 200])]
    script = "return m.layOut(given, null, 400, 300).points"
    west, middle, east = run("charts/geography", script, places)
    assert 0 < west["x"] < middle["x"] < east["x"] < 400 and west["y"] > east["y"]
    assert run("charts/geography", script, places[:1])[0]["x"] == pytest.approx(200)


def test_an_arrow_points_the_way_that_patterns_travel(run):
    script = """
        const flow = new Map([["a", { east: 0, north: 5 }]]);
        const arrow = m.flowArrows([{ location: "a", x: 0, y: 0 }], flow);
        const pen = document.createElement("canvas").getContext("2d");
        return given.map((point) => pen.isPointInStroke(arrow, ...point));
    """
    barb_above, barb_below, sideways = (2, -8.7), (2, 8.7), (8, 0)
    hits = run("charts/flow-arrows", script, [barb_above, barb_below, sideways])
    assert hits == [True, False, False]
