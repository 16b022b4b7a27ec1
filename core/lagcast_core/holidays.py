"""Public holidays by region: a country (`DE`), a subdivision (`US-CA`) or a market (`NYSE`)."""

import warnings
from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from lagcast_core.arrays import Ints


def is_region(name: str) -> bool:
    return _resolved(name) is not None


@lru_cache(256)
def holidays_of(region: str, first_year: int, last_year: int) -> Mapping[str, Ints]:
    """Each holiday's dates in rising order, as days since 1970.

    The key is the country and the holiday's name, so that subdivisions share their holidays.
    """
    import holidays  # slow to import

    resolved = _resolved(region)
    assert resolved is not None
    country, subdivision = resolved
    with warnings.catch_warnings(action="ignore"):  # about years that a calendar does not cover
        found = holidays.country_holidays(
            country, subdivision, range(first_year, last_year + 1), language="en_US"
        )
    dates: dict[str, list[object]] = {}
    for date in sorted(found):
        for name in found.get_list(date):
            dates.setdefault(f"{country} {name}", []).append(date)
    return {name: np.array(days, "datetime64[D]").astype(np.int64) for name, days in dates.items()}


@lru_cache(1024)
def _resolved(region: str) -> tuple[str, str | None] | None:
    """The country and subdivision as the `holidays` package spells them, from any letter case."""
    import holidays

    country, _, part = region.partition("-")
    country = country.upper()
    if country not in holidays.list_supported_countries() | holidays.list_supported_financial():
        return None
    if not part:
        return country, None
    calendar = holidays.country_holidays(country)
    codes = {code: code for code in calendar.subdivisions} | calendar.subdivisions_aliases
    code = {name.casefold(): code for name, code in codes.items()}.get(part.casefold())
    return (country, code) if code else None
