"""Daily sales with a known shape."""

import numpy as np
import pandas as pd

LEVELS = {(7, "tea"): 20, (7, "rice"): 40, (12, "tea"): 60, (12, "rice"): 80}


def shop_sales(days=135):
    """From Monday 2024-01-01, by default to 14 May. Saturdays sell half as much again."""
    random, dates = np.random.default_rng(0), pd.date_range("2024-01-01", periods=days)
    usual = np.outer(1 + 0.5 * (dates.day_of_week == 5), list(LEVELS.values()))
    shops, products = zip(*list(LEVELS) * days, strict=True)
    columns = {"date": dates.repeat(len(LEVELS)), "shop": shops, "product": products}
    return pd.DataFrame(columns).assign(units=random.poisson(usual).ravel())


def readings(values, step="1h", start="2024-01-01", tz="UTC"):
    """A column of values for each location."""
    frame = pd.DataFrame(values)
    frame.index = pd.date_range(start, periods=len(frame), freq=step, tz=tz, name="time")
    return frame.melt(var_name="location", ignore_index=False).dropna().reset_index()
