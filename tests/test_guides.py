"""The README's example and the guides run as written, and find what their text says."""

import io
import re
import shlex
from contextlib import chdir
from pathlib import Path
from textwrap import indent

import pandas as pd
import pytest

from tests.support.commands import lagcast
from tests.support.examples import PAGES, QUOTED_CELL, blocks, run_example


def words(text):
    return set(re.findall("[a-z_]{3,}", text))


def follow(name, folder, url=""):
    """The page quotes the script, and its outputs have the words that are printed today."""
    example = run_example(name, folder, url)
    assert {code.strip() for code in blocks(PAGES[name], "python")} <= example.printed.keys()
    for code, shown in QUOTED_CELL.findall(PAGES[name].read_text()):
        assert words(shown) == words(example.printed[code.strip()]), "run python -m docs.refresh"
    if name != "links":
        assert (folder / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    return example.names


def test_the_readme_finds_the_link_and_gains_by_it(tmp_path):
    found = follow("links", tmp_path)
    assert (found["link"].source_variable, found["link"].lag) == ("orders", 5)
    assert found["link"].weight == pytest.approx(3, abs=0.5)
    assert found["linked"] / found["alone"] == pytest.approx(0.25, abs=0.08)


def test_the_sensor_network_finds_the_wind_and_the_air_at_the_school(tmp_path):
    found = follow("sensors", tmp_path)
    leader, stations = found["leaders"].iloc[0], found["STATIONS"]
    upwind = stations["B5"][1] - stations[leader.source_location][1]
    assert upwind > 0 and leader.lag == pytest.approx(2 * upwind, abs=1)
    assert found["together"] < 0.6 * found["alone"]
    gap, school, truth = found["gap"], found["school"], found["truth"]
    assert gap.filled.tolist() == [False] + [True] * 24
    # The air varies by 7 around its mean.
    assert abs(gap.value - truth.C3[gap.time].to_numpy()).mean() < 3
    at_school = found["true_pm25"](*found["SCHOOL"])[school.time].to_numpy()
    assert abs(school["mean"] - at_school).mean() < 5 and set(school.basis) == {"neighbours"}
    ahead = truth[found["HOURS"] :]
    assert found["peak"].q50 == pytest.approx(ahead.B5.max(), abs=5)
    lasting = ahead.rolling(2).min().max()
    assert (lasting[found["risk"].location[:3]] > 33).all()


def test_only_the_disk_that_is_filling_alerts(tmp_path, server):
    found = follow("disks", tmp_path, server.url)
    found["disks"].delete()
    (rule,) = blocks(PAGES["disks"], "yaml")
    assert indent(rule, " " * 6) in "".join(blocks("docs/integrations.md", "yaml"))
    risk, incidents = found["risk"], found["incidents"]
    assert risk.host[risk.p_crossing > float(rule.split()[-1])].tolist() == ["db"]
    assert incidents[["host", "kind"]].to_numpy().tolist() == [["db", "sensor"]]
    assert incidents.until.isna().all()
    assert abs(incidents.time[0] - pd.Timestamp("2025-06-03 20:00Z")) < pd.Timedelta(hours=1)


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("shops")):
        yield follow("shops", Path.cwd())


def test_planning_demand_finds_what_was_planted(shops):
    days = shops["days"].set_index(shops["days"].time.dt.day)["mean"]
    assert days[29] < 0.2 * days[22]  # a holiday, and the Thursday before
    assert shops["on_offer"]["mean"][0] / shops["usual"]["mean"][0] == pytest.approx(1.6, abs=0.2)
    assert shops["out"].location[0] == "Wandsbek/coffee"
    scores, demand, agreed = shops["scored"].scores, shops["demand"], shops["agreed"]
    assert scores.mae[0] < 0.5 * scores.naive_mae[0]
    assert (demand.order > 0).tolist() == (demand["product"] == "coffee").tolist()
    assert agreed.shop[agreed["mean"] > agreed.original].tolist() == ["Altona"]


def test_the_librarys_manual(shops):
    exec("\n".join(blocks("docs/library.md", "python")), found := {})
    assert found["model"].status()["series"] == 6


def test_the_manual_of_plans(shops):
    exec("\n".join(blocks("docs/plans.md", "python")), found := {})
    agreed, why = (found[name].set_index("shop") for name in ("agreed", "why"))
    added = agreed["mean"] - agreed["original"]
    assert added["Altona"] > 0 == added["Harburg"]
    assert why["override"].tolist() == pytest.approx(added.tolist())
    assert set(found["report"]["count"]) == {14} and len(found["report"]) == 3 * 4
    stored = found["model"].observations(variable="units")
    assert stored["value"].sum() == found["sales"]["units"].sum()


def test_the_commands_for_order_quantities(shops):
    recipe = blocks("docs/guides/demand.md", "sh")[-1]
    _, scores, crossings = (lagcast(*shlex.split(line)[1:]).stdout for line in recipe.splitlines())
    demand = pd.read_csv("demand.csv")
    assert len(demand) == 6 and (demand.until == "2025-05-30T00:00:00Z").all()
    assert (demand.q95 / demand["mean"]).between(1.02, 1.5).all()
    header, row = (re.split(r"  +", line) for line in scores.splitlines()[:2])
    assert float(row[header.index("q95 coverage")].rstrip("%")) >= 88
    assert pd.read_csv(io.StringIO(crossings)).location[0] == "Wandsbek/coffee"
