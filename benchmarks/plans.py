"""A planner's weekly cycle: what it costs at 10,000 series, and how it goes on real sales."""

from collections import defaultdict
from statistics import median

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.interfaces import DAYS, HORIZON, sales
from benchmarks.measure import folder_and_parts, table
from benchmarks.service.costs import running, spent
from lagcast import Forecaster
from lagcast_client import Client

SERIES, REGIONS, WEEKS = 10_000, 20, 8
DAY, WEEK = pd.Timedelta(days=1), pd.Timedelta(days=7)
INPUTS = ["open", "promo", "state_holiday", "school_holiday"]


def cost(_):
    """The service's CPU. A model is fitted once, and its time is in no row."""
    rows, seconds = sales(SERIES), defaultdict(list)
    origin = rows["date"].min() + (DAYS - 1) * DAY - WEEKS * WEEK
    names = rows["location"].unique()
    with running() as server:
        stream = Client(server.url, timeout=900).stream("items", frames="pyarrow")

        def measure(what, work, *arguments, **options):
            with spent(server) as used:
                work(*arguments, **options)
            seconds[what].append(used.api)

        stream.configure(horizon=HORIZON, refit_every="1y")
        stream.observe(rows[rows["date"] <= origin])
        stream.set_locations({"location": n, "region": i % REGIONS} for i, n in enumerate(names))
        stream.refit()
        for _ in range(WEEKS):
            # A write before each, so that neither finds the other's forecast in memory.
            stream.observe(rows[rows["date"] == origin])
            measure("the forecast", stream.forecast)
            stream.observe(rows[rows["date"] == origin])
            measure("publish it", stream.publish, "weekly")
            measure("override a region", stream.override, "weekly", where={"region": 1}, add=500)
            measure("read the plan", stream.forecast, plan="weekly")
            measure("its totals by region", stream.total, plan="weekly", group_by="region")
            week = rows[rows["date"].between(origin + DAY, origin + WEEK)]
            measure("upload a rival's week", stream.set_plan, "rival", week)
            stream.observe(week)
            plans = {"plan": ["weekly", "rival"]}
            for by in "region", "location":
                report = f"a week's report by {by}, with the rival"
                measure(report, stream.accuracy, by=by, start=origin + DAY, **plans)
            asked = {"plan": "weekly", "origin": origin, "group_by": "region", "over_steps": True}
            measure("why it missed, by region", stream.explain, **asked)
            origin += WEEK
        measure(f"{WEEKS} weeks' report by region, with it", stream.accuracy, by="region", **plans)
    forecast = median(seconds["the forecast"])
    return [
        {
            f"{SERIES:,} series": what,
            "CPU seconds": median(each),
            "forecasts": median(each) / forecast,
        }
        for what, each in seconds.items()
    ]


def cycles(folder):
    """The last weeks of `rossmann_stores`, each planned with the inputs of the next two."""
    rows = pd.read_parquet(folder / "rossmann_stores.parquet")
    origin, since = rows["time"].max() - WEEKS * WEEK, rows["time"].min()
    model, widths = Forecaster(frames="pandas", known_ahead=INPUTS, horizon=HORIZON), []
    last_year = rows[["time", "location", "sales"]].assign(time=rows["time"] + 52 * WEEK)
    for _ in range(WEEKS):
        known = rows[rows["time"].between(since, origin + HORIZON * DAY)]
        model.observe(known.assign(sales=known["sales"].where(known["time"] <= origin)))
        model.publish("weekly")
        model.set_plan(
            "last year", last_year[last_year["time"].between(origin + DAY, origin + WEEK)]
        )
        plan, served = (model.total(plan=name, over_steps=True) for name in ("weekly", None))
        widths.append(((plan["q90"] - plan["q10"]) / (served["q90"] - served["q10"])).item())
        origin, since = origin + WEEK, origin + DAY
    model.observe(rows[rows["time"] >= since])
    print(f"A plan's total has {min(widths):.2f} to {max(widths):.2f} of the served 80% range.")
    report = model.accuracy(plan=["weekly", "last year"])
    return report[["plan", "count", "wape", "bias", "coverage"]].to_dict("records")


PARTS = {"cost": cost, "cycles": cycles}

if __name__ == "__main__":
    data, parts = folder_and_parts(__doc__, PARTS)
    with threadpool_limits(1):
        for part in parts:
            print(table(PARTS[part](data)), end="\n\n", flush=True)
