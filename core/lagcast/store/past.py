"""Adding past forecasts, within their budget."""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from lagcast.past_forecasts import PastForecast, keep
from lagcast.store.change import Change
from lagcast.store.contents import PAST


class NewPast(NamedTuple):
    forecasts: Sequence[tuple[PastForecast, pa.Table | bytes]]
    budget: int


def add(change: Change, new: NewPast) -> None:
    tables = dict(new.forecasts)
    change.put_tables(PAST, keep(change.get(PAST), tables, new.budget), tables)
