"""Planning for three shops, on generated sales. docs/guides/demand.md walks through it.

It needs pandas, and writes shops.png, sales.csv and stock.csv into the current folder.
"""

import holidays
import numpy as np
import pandas as pd

import lagcast

TODAY = pd.Timestamp("2025-05-20")
SHOPS = {"Altona": 1.0, "Harburg": 0.6, "Wandsbek": 1.5}  # their sizes
PRODUCTS = {"coffee": (40, 6.0), "tea": (15, 3.0)}  # units a day, and the usual price


def generate_sales() -> pd.DataFrame:
    """Two years, and six weeks with prices but no sales yet. Shops close on public holidays."""
    random = np.random.default_rng(0)
    dates = pd.date_range(end=TODAY + pd.Timedelta(weeks=6), periods=772)
    closed = np.array([date in holidays.country_holidays("DE", years=date.year) for date in dates])
    rhythm = np.array([0.9, 0.8, 0.9, 1.0, 1.3, 1.6, 0.5])[dates.day_of_week] * ~closed
    parts = []
    for shop, size in SHOPS.items():
        for product, (units, price) in PRODUCTS.items():
            offer = (random.random(len(dates) // 7 + 1) < 0.15).repeat(7)[: len(dates)]
            sold = random.poisson(size * units * rhythm * np.where(offer, 1.6, 1))
            columns = {"date": dates, "shop": shop, "product": product}
            columns |= {"price": price * np.where(offer, 0.75, 1), "units": sold}
            parts.append(pd.DataFrame(columns))
    sales = pd.concat(parts, ignore_index=True)
    return sales.assign(units=sales.units.where(sales.date <= TODAY))


sales = generate_sales()
sales.to_csv("sales.csv", index=False)
stock = sales[["shop", "product"]].drop_duplicates().assign(stock=300)
stock.to_csv("stock.csv", index=False)

# %% The table
print(sales.iloc[728:732].to_string(index=False))

# %% The next two weeks
settings = {"known_ahead": ["price"], "holidays": "DE"}
model = lagcast.Forecaster(horizon=14, **settings)
model.observe(sales)

days = model.forecast(where={"shop": "Altona", "product": "coffee"})
print(days[["time", "mean", "q10", "q90"]][6:10].round({"mean": 1}).to_string(index=False))
model.plot(where={"shop": "Altona"}, file="shops.png")

# %% Was it any good?
origins = pd.date_range(end="2025-05-06", periods=8, freq="14D")
scored = lagcast.backtest(sales, 14, origins=origins, group_by="shop", over_steps=True, **settings)
print(scored)

# %% Where will this month end?
month = model.total(group_by="shop", period="1mo", end="2025-05")
print(month[["shop", "observed", "mean", "q10", "q90"]].round().to_string(index=False))

# %% What would an offer bring?
week = {"start": "2025-06-02", "end": "2025-06-08", "over_steps": True}
offer = pd.DataFrame({"date": pd.date_range(week["start"], week["end"])})
offer = offer.assign(shop="Harburg", product="coffee")
usual = model.scenario(offer.assign(price=6.0), "Harburg/coffee", **week)
on_offer = model.scenario(offer.assign(price=4.5), "Harburg/coffee", **week)
print(f"{on_offer['mean'][0]:.0f} units at 4.50, against {usual['mean'][0]:.0f} at 6.00")

# %% How much to order?
demand = model.forecast(horizon=10, over_steps=True, quantile=0.95).merge(stock)
demand["order"] = (demand.q95 - demand.stock).clip(lower=0)
print(demand[["location", "mean", "q95", "stock", "order"]].round().to_string(index=False))

# %% When does the stock run out?
model.set_locations(stock)
out = model.crossing(above="stock", cumulative=True)
print(out[["location", "p_crossing", "time_q50"]].head(3).to_string(index=False))

# %% Agree on a plan
model.publish("weekly")
fair = {"start": "2025-05-24", "end": "2025-05-24", "note": "Street fair"}
model.override("weekly", where={"shop": "Altona"}, factor=1.5, **fair)
agreed = model.total(plan="weekly", group_by="shop", over_steps=True)
print(agreed[["shop", "original", "mean"]].round().to_string(index=False))
