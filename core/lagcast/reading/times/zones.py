"""Local times to instants, and the zone that a table's offsets point to."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from lagcast_core.arrays import Ints
from lagcast_core.errors import InputError
from lagcast_core.window.steps import DAY, SECOND
from lagcast_core.window.zones import find_zone, offsets

# One zone for each widely used way of changing the clocks.
DAYLIGHT_ZONES = (
    *("Europe/Berlin", "Europe/London", "Europe/Athens", "Atlantic/Azores"),
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
    *("America/Anchorage", "America/Halifax", "America/St_Johns", "America/Santiago"),
    *("Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland", "Asia/Jerusalem"),
    *("Africa/Cairo", "America/Mexico_City", "America/Sao_Paulo", "Asia/Tehran"),
)


def is_zone(name: str) -> bool:
    try:
        find_zone(name)
    except InputError:
        return False
    return True


def zone_after(known: str, written: str, span: Callable[[], tuple[int, int]]) -> str | None:
    """Where a stream of one offset gets rows in another, a zone that changes its clocks so.

    `span` gives the time of the stream's first row and of the new ones.
    """
    if known == written or not known.startswith(("+", "-")):
        return None
    times = np.array(span())
    seen = [offsets(known, times)[0], offsets(written, times)[1]]
    zones = (written, *DAYLIGHT_ZONES)
    return next((zone for zone in zones if (offsets(zone, times) == seen).all()), None)


def local_instants(wall: Ints, zone: str) -> tuple[Ints, Ints]:
    """The first and the last instant at which the zone's clocks show each time.

    For a time that the clocks skip, the first is later than the last.
    """
    before, after = offsets(zone, wall - DAY), offsets(zone, wall + DAY)
    first, last = wall - before, wall - after
    fits_first, fits_last = offsets(zone, first) == before, offsets(zone, last) == after
    return (
        np.where(fits_last & ~fits_first, last, first),
        np.where(fits_first & ~fits_last, first, last),
    )


class OffsetsSeen:
    """Offsets from UTC as the rows stated them. UTC itself says nothing about where a user is."""

    def __init__(self) -> None:
        self._counts: Counter[int] = Counter()
        self._samples: list[tuple[int, int]] = []

    def add(self, instants: Ints, seconds: Ints) -> None:
        for offset in [seconds[0]] if (seconds == seconds[0]).all() else np.unique(seconds):
            times = instants[seconds == offset]
            self._counts[int(offset)] += len(times)
            spread = (times.min(), times.max(), *times[:: len(times) // 10 + 1])
            self._samples += [(int(time), int(offset) * SECOND) for time in spread]

    def zone(self) -> str | None:
        if len(self._counts) > 1:
            times, stated = np.array(self._samples).T
            for rows in (slice(None), stated != 0):
                if len(np.unique(stated[rows])) == 2:
                    for zone in DAYLIGHT_ZONES:
                        if (offsets(zone, times[rows]) == stated[rows]).all():
                            return zone
        usual = next((offset for offset, _ in self._counts.most_common() if offset), None)
        if usual is None:
            return None
        hours, minutes = divmod(abs(usual) // 60, 60)
        return f"{'-' if usual < 0 else '+'}{hours:02}:{minutes:02}"
