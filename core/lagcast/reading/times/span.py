"""The times that can be stored."""

import numpy as np

NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}

# Inside what 64 bits of nanoseconds can hold, with room for an offset and a forecast.
FIRST_YEAR, LAST_YEAR = 1700, 2200
EARLIEST = int(np.datetime64(str(FIRST_YEAR), "ns").astype(np.int64))
LATEST = int(np.datetime64(str(LAST_YEAR + 1), "ns").astype(np.int64)) - 1
OUT_OF_RANGE = f"{{}} is not a time between the years {FIRST_YEAR} and {LAST_YEAR}"
