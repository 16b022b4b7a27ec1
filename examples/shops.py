"""Planning for three shops, on generated sales: inputs, holidays, totals, a backtest and a plot.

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
settings = {"known_ahead": ["price"], "holidays": "DE"}

# On a service, this line is: model = Client(url).stream("shops", frames="pandas")
model = lagcast.Forecaster()
model.configure(horizon=14, **settings)
model.observe(sales)
model.refit()

print("\nThe next two weeks. 29 May is Ascension Day.")
days = model.forecast(where={"shop": "Altona", "product": "coffee"})
print(days[["time", "mean", "q10", "q90"]].round({"mean": 1}))

print("\nWhere will this month end?")
month = model.total(group_by="shop", period="1mo", end="2025-05")
print(month[["shop", "observed", "mean", "q10", "q90"]].round({"mean": 0}))

print("\nWhat if coffee is on offer in Harburg next week?")
week = {"start": "2025-06-02", "end": "2025-06-08", "over_steps": True}
offer = pd.DataFrame({"date": pd.date_range(week["start"], week["end"])})
offer = offer.assign(shop="Harburg", product="coffee")
usual, on_offer = (
    model.scenario(offer.assign(price=price), "Harburg/coffee", **week) for price in (6.0, 4.5)
)
print(f"{on_offer['mean'][0]:.0f} units, against {usual['mean'][0]:.0f}")

print("\nWhen does the stock run out?")
stock = sales[["shop", "product"]].drop_duplicates().assign(stock=300)
model.set_locations(stock)
out = model.crossing(above="stock", cumulative=True)
print(out[["shop", "product", "p_crossing", "time_q10", "time_q50"]])

print("\nHow good would each shop's two-week totals have been?")
origins = pd.date_range(end=TODAY - pd.Timedelta(weeks=2), periods=8, freq="14D")
scored = lagcast.backtest(sales, 14, origins=origins, group_by="shop", over_steps=True, **settings)
print(scored)

model.plot(where={"shop": "Altona"}, file="shops.png")
sales.to_csv("sales.csv", index=False)
stock.to_csv("stock.csv", index=False)
