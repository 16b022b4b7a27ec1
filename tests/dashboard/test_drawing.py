"""The page's pure functions, run in the browser."""

import pytest


@pytest.fixture
def run(visit, server):
    """Runs a script with one module's exports as `m`, in a browser far from UTC."""
    page = visit(server, timezone_id="Pacific/Auckland")

    def evaluate(module, script, given=None):
        return page.evaluate(
            f"async (given) => {{ const m = await import('/assets/js/{module}.js'); {script} }}",
            given,
        )

    return evaluate


def test_times_and_numbers_read_as_the_user_wrote_them(run):
    times = {
        ("2024-10-27T02:00:00+01:00", "1h"): "27 Oct, 02:00",
        ("2024-01-01T08:15:30+05:30", "30s"): "1 Jan, 08:15:30",
        ("2024-02-29T00:00:00Z", "1mo"): "Feb 2024",
        ("2024-03-04", "1bd"): "Mon 4 Mar 2024",
        (1_704_067_200_000, "5min"): "1 Jan, 00:00",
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
