"""Public holidays by region: a country such as `DE`, or a subdivision such as `US-CA`."""

from functools import lru_cache
from zlib import crc32

import numpy as np

from lagcast_core.arrays import Ints

_LONG_AGO = -(2**40)  # so that every day has a nearest holiday


@lru_cache(1024)
def is_region(name: str) -> bool:
    try:
        holidays_of(name, 2000, 2000)
    except NotImplementedError:
        return False
    return True


@lru_cache(256)
def holidays_of(region: str, first_year: int, last_year: int) -> tuple[Ints, Ints]:
    """Days since 1970, rising, and a number for each one's name."""
    import holidays  # slow to import

    country, _, part = region.upper().partition("-")
    if country not in holidays.list_supported_countries():
        raise NotImplementedError(country)
    years = range(first_year, last_year + 1)
    found = holidays.country_holidays(country, part or None, years, language="en_US")
    dates = sorted(found)
    numbers = [0, *(1 + crc32(found[date].encode()) % 997 for date in dates)]
    return np.append(_LONG_AGO, np.array(dates, "datetime64[D]").astype(np.int64)), np.array(
        numbers
    )
