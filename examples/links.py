"""Orders become sales five days later, and lagcast finds that by itself. It needs pandas."""

# %% Find the link
import numpy as np
import pandas as pd

import lagcast

random = np.random.default_rng(0)
data = pd.DataFrame({"date": pd.date_range("2025-01-01", periods=730)})
data["orders"], data["visits"] = random.normal(100, 20, 730), random.normal(900, 30, 730)
data["sales"] = 3 * data.orders.shift(5) + random.normal(0, 15, 730)  # lagcast is not told this

model = lagcast.Forecaster(horizon=5)
model.observe(data)
link = model.influences(variable="sales").iloc[0]
print(f"sales follow {link.source_variable} by {link.lag} days, times {link.weight:.1f}")

alone = lagcast.backtest(data[["date", "sales"]], 5).scores.mae[0]
linked = lagcast.backtest(data, 5).scores.set_index("variable").mae["sales"]
print(f"mean error: {alone:.0f} from past sales alone, {linked:.0f} with the other series")
