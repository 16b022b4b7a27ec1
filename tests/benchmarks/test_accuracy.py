"""The accuracy benchmark and the fev wrapper, on generated data."""

from dataclasses import replace

import fev
import numpy as np
import pandas as pd
import pytest

from benchmarks.accuracy.fev_model import LagcastModel
from benchmarks.accuracy.ours import backtest
from benchmarks.accuracy.peers import seasonal_naive
from benchmarks.accuracy.protocol import Task

DAYS = 150


def shops(step="D", stagger=0):
    random, parts = np.random.default_rng(0), []
    for shop, usual in enumerate([300, 100, 200]):
        offer = random.random(DAYS) < 0.3
        sales = usual + 30 * (np.arange(DAYS) % 7 == 5) + 40 * offer
        times = pd.date_range("2010-01-01", periods=DAYS + 9, freq=step)[stagger * shop :][:DAYS]
        columns = {"sales": random.normal(sales, 2), "visits": random.normal(5 * sales, 10)}
        parts.append(pd.DataFrame({"time": times, "location": f"s{shop}", **columns}))
        parts[-1]["offer"] = np.where(offer, "on", "off")
    return pd.concat(parts, ignore_index=True)


@pytest.mark.parametrize(("step", "stagger"), [("D", 0), ("D", 3), ("ME", 0), ("B", 0)])
def test_fev_scores_lagcast(tmp_path, monkeypatch, step, stagger):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path)
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)  # or it reports each load
    shops(step, stagger).to_parquet(tmp_path / "shops.parquet")
    task = fev.Task(
        dataset_path=str(tmp_path / "shops.parquet"),
        id_column="location",
        timestamp_column="time",
        target=["sales", "visits"],
        known_dynamic_columns=["offer"],
        horizon=7,
        seasonality=7,
        quantile_levels=[0.025, 0.5, 0.9],
        extra_metrics=["SQL"],
    )
    summary = task.evaluation_summary(LagcastModel().fit_predict(task), "lagcast")
    # A mix-up of items, targets or steps, or an unused input, would score about 1 or more.
    assert summary["MASE"] < 0.6 and summary["SQL"] < 0.6


def test_fev_may_ask_for_no_quantiles_and_give_an_input_that_is_true_or_false(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path)
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    shops().assign(offer=lambda rows: rows.offer == "on").to_parquet(tmp_path / "shops.parquet")
    task = fev.Task(
        dataset_path=str(tmp_path / "shops.parquet"),
        id_column="location",
        timestamp_column="time",
        target="sales",
        known_dynamic_columns=["offer"],
        horizon=7,
        seasonality=7,
    )
    assert task.evaluation_summary(LagcastModel().fit_predict(task), "lagcast")["MASE"] < 0.6


def test_the_protocol_scores_lagcast_and_a_peer_on_the_same_cases(tmp_path):
    table = shops().assign(offer=lambda rows: (rows.offer == "on") * 1)
    times = pd.DatetimeIndex(table.time.unique())
    task = Task("shops", "1d", 7, 7, ["offer"], table, times, tmp_path / "none.csv")
    outcomes = [task.outcomes(origin)[:, series] for origin, series in task.cases.items()]
    late = task.score([(values + 5)[..., None].repeat(10, 2) for values in outcomes])
    assert late["crps"] == pytest.approx(np.mean(5 / task.scale)) and late["cover80"] == 0
    assert backtest(task, "lagcast")["crps"] < 0.5 * task.score(seasonal_naive(task))["crps"]
    blind = replace(task, table=table.drop(columns="offer"), known_ahead=[])
    assert backtest(blind, "prior_alone")["crps"] == pytest.approx(
        backtest(task, "prior_alone")["crps"], rel=0.05
    )
