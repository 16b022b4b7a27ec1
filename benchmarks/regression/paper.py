"""Write the tables and plots of docs/paper.md: python -m benchmarks.regression.paper DATA."""

import re
from itertools import cycle
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from threadpoolctl import threadpool_limits

from benchmarks.measure import folder_and_parts, table
from benchmarks.regression.forecasting import forecast_errors
from benchmarks.regression.multitask import error_by_training_size
from benchmarks.regression.sketching import error_by_sketch, memory_by_size

DOCS = Path(__file__).parents[2] / "docs"
# Each experiment, and the labels of its plots' axes if it has any.
PARTS = {
    "sketch": (lambda _: error_by_sketch(), ["sketch rows", "relative error of W", "seconds"]),
    "memory": (lambda _: memory_by_size(), ["locations", "peak MB"]),
    "restaurant": (error_by_training_size, ["training ratings", "test RMSE", "seconds"]),
    "foursquare": (lambda folder: forecast_errors(folder, "foursquare"), []),
    "us_climate": (lambda folder: forecast_errors(folder, "us_climate"), []),
}


def curves(name: str, rows: list[dict[str, Any]], labels: list[str]) -> str:
    """Plot rows of (method, x, measures...), and save the first measure's figures."""
    frame = pd.DataFrame(rows)
    method, x, *measures = frame.columns
    figure = Figure(figsize=(2.4 + 3.6 * len(measures), 3.3), layout="constrained")
    panels = figure.subplots(1, len(measures), squeeze=False)[0]
    for axes, measure, label in zip(panels, measures, labels[1:], strict=True):
        markers = cycle("os^Dv+x")
        for solver, own in frame.groupby(method, sort=False):
            axes.plot(own[x], own[measure], marker=next(markers), fillstyle="none", label=solver)
        wide = frame[measure].max() > 10 * frame[measure].min()
        axes.set(xlabel=labels[0], ylabel=label, xscale="log", yscale="log" if wide else "linear")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if name != "sketch" else (1,)))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.grid(alpha=0.3)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right upper", frameon=False)
    (DOCS / "paper").mkdir(exist_ok=True)
    figure.savefig(DOCS / "paper" / f"{name}.png", dpi=90)

    pivot = frame.pivot_table(measures[0], method, x, sort=False)
    figures = pivot.rename_axis(f"{labels[1]}, by {labels[0]}")
    figures.to_csv(DOCS / "paper" / f"{name}.csv", float_format="%.3g")
    picture = f"![{' and '.join(labels[1:])} against {labels[0]}](paper/{name}.png)"
    return f"{picture}\n\n[The figures](paper/{name}.csv)"


@threadpool_limits.wrap(1)
def reproduce(folder: Path, name: str) -> None:
    run, labels = PARTS[name]
    rows = run(folder)
    text = curves(name, rows, labels) if labels else table(rows)
    print(f"{name}\n\n{text}\n", flush=True)
    page, mark = DOCS / "paper.md", f"<!-- {name} -->"
    between = re.compile(f"{mark}.*{mark}", re.DOTALL)
    page.write_text(between.sub(lambda _: f"{mark}\n{text}\n\n{mark}", page.read_text()))


if __name__ == "__main__":
    folder, names = folder_and_parts(__doc__, PARTS)
    for name in names:
        reproduce(folder, name)
