"""Meters that upload in batches are between uploads, not gone."""

import numpy as np
import pandas as pd
import pytest

import lagcast
from lagcast.stream import MemoryStream
from tests.library.shops import readings


def feed(model, step, every, steps, batched=2, stops_at=None):
    """Five meters. Some upload `every` so many steps, and the rest twelve times as often."""
    rows = readings(np.random.default_rng(0).normal(100, 1, (steps, 5)), step)
    at, slow = rows.groupby("location").cumcount(), rows.location < batched
    model.observe(rows[at == 0], kind="readings")
    for now in range(0, steps, every // 12):
        if len(sent := rows[~slow & (now < at) & (at <= now + every // 12)]):
            model.observe(sent)
        if now and not now % every and now < (stops_at or steps):
            model.observe(rows[slow & (now - every < at) & (at <= now)])
        model.status()
    return model


def live(model):
    return model.series().live.sum()


@pytest.mark.parametrize(("step", "every"), [("min", 60), ("15min", 96), ("10s", 360)])
@pytest.mark.parametrize("batched", [2, 4])
def test_they_stay_in_the_total(step, every, batched):
    model = feed(lagcast.Forecaster(), step, every, 4 * every - 5, batched)
    assert model.total(horizon=1)["mean"][0] == pytest.approx(500, rel=0.03)
    afresh = MemoryStream(store=model._stream.store).window()
    assert afresh.live.all() and afresh.origin == model._stream.window().origin


def test_nor_is_their_silence_an_anomaly(model):
    feed(model, "min", 60, 235).refit()
    assert live(model) == 5
    assert "silent" not in set(model.anomalies().kind)


def test_they_leave_once_an_upload_is_long_overdue():
    assert live(feed(lagcast.Forecaster(), "min", 60, 215, stops_at=130)) == 3


@pytest.mark.parametrize("by", ["time", "location"])
def test_a_table_that_is_loaded_in_parts_shows_no_such_habit(by):
    values = np.random.default_rng(0).normal(100, 1, (600, 5))
    values[540:, 4] = np.nan
    rows, model = readings(values, "min"), lagcast.Forecaster()
    for _, part in rows.groupby(pd.Grouper(key="time", freq="200min") if by == "time" else by):
        model.observe(part)
    assert live(model) == 4
