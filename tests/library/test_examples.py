"""The worked example, and the manual's examples and recipes on the files that it writes."""

import io
import re
import runpy
import shlex
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest

from tests.support.commands import lagcast

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("example")):
        yield runpy.run_path(str(ROOT / "examples" / "shops.py"))


def test_the_worked_example_finds_what_it_planted(example):
    days = example["days"].set_index(example["days"].time.dt.day)["mean"]
    assert days[29] < 0.2 * days[22]  # a holiday, and the Thursday before
    assert example["on_offer"]["mean"][0] / example["usual"]["mean"][0] == pytest.approx(
        1.6, abs=0.2
    )
    assert example["out"].location[0] == "Wandsbek/coffee"
    scores = example["scored"].scores
    assert scores.mae[0] < 0.5 * scores.naive_mae[0]
    assert Path("shops.png").read_bytes().startswith(b"\x89PNG")


def test_the_librarys_manual(example):
    exec("\n".join(blocks("library.md", "python")), found := {})
    assert found["model"].status()["series"] == 6


def test_the_manual_of_plans(example):
    exec("\n".join(blocks("plans.md", "python")), found := {})
    agreed, why = (found[name].set_index("shop") for name in ("agreed", "why"))
    added = agreed["mean"] - agreed["original"]
    assert added["Altona"] > 0 == added["Harburg"]
    assert why["override"].tolist() == pytest.approx(added.tolist())
    assert set(found["report"]["count"]) == {14} and len(found["report"]) == 3 * 4
    stored = found["model"].observations(variable="units")
    assert stored["value"].sum() == found["sales"]["units"].sum()


def test_the_recipe_for_order_quantities(example):
    (recipe,) = blocks("answers.md", "sh")
    _, scores, crossings = (lagcast(*shlex.split(line)[1:]).stdout for line in recipe.splitlines())
    demand = pd.read_csv("demand.csv")
    assert len(demand) == 6 and (demand.until == "2025-05-30T00:00:00Z").all()
    assert (demand.q95 / demand["mean"]).between(1.02, 1.5).all()
    header, row = (re.split(r"  +", line) for line in scores.splitlines()[:2])
    assert float(row[header.index("q95 coverage")].rstrip("%")) >= 88
    assert pd.read_csv(io.StringIO(crossings)).location[0] == "Wandsbek/coffee"
