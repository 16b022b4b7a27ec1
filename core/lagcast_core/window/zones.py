"""Whole arrays of nanosecond times to and from a time zone's wall clock."""

import re
from bisect import bisect_left
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from lagcast_core.arrays import Ints
from lagcast_core.errors import InputError
from lagcast_core.window.steps import DAY, SECOND

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SECONDS_A_DAY = DAY // SECOND
_BLOCK_DAYS = 512


def find_zone(name: str) -> tzinfo:
    """The zone for an IANA name such as `Europe/Berlin`, or a fixed offset such as `+05:30`."""
    if match := re.fullmatch(r"([+-])([01][0-9]):([0-5][0-9])", name):
        offset = timedelta(hours=int(match[2]), minutes=int(match[3]))
        return timezone(-offset if match[1] == "-" else offset)
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError) as error:
        raise InputError(
            f"{name[:60]!r} is not a time zone: write a name such as Europe/Berlin, "
            "or an offset such as +05:30",
            field="timezone",
        ) from error


def offsets(zone: str, times: Ints) -> Ints:
    """The zone's lead over UTC at each UTC time."""
    if zone == "UTC" or not times.size:
        return np.zeros_like(times)
    blocks = range(
        int(times.min()) // (_BLOCK_DAYS * DAY), int(times.max()) // (_BLOCK_DAYS * DAY) + 1
    )
    since, offset = np.array([change for block in blocks for change in _changes(zone, block)]).T
    found: Ints = offset[np.searchsorted(since, times // SECOND, side="right") - 1] * SECOND
    return found


def to_wall(zone: str, times: Ints) -> Ints:
    return times if zone == "UTC" else times + offsets(zone, times)


def from_wall(zone: str, wall: Ints) -> Ints:
    """UTC times. A repeated wall time is its first occurrence; a skipped one moves forward."""
    if zone == "UTC":
        return wall
    before, after = wall - offsets(zone, wall - DAY), wall - offsets(zone, wall + DAY)
    return np.where((to_wall(zone, before) != wall) & (to_wall(zone, after) == wall), after, before)


@lru_cache(maxsize=4096)
def _changes(zone: str, block: int) -> list[tuple[int, int]]:
    """(Unix second, offset in seconds) at the block's start and at each clock change in it."""
    rules = find_zone(zone)

    def offset_at(second: int) -> int:
        moment = (_EPOCH + timedelta(seconds=second)).astimezone(rules)
        return (moment.utcoffset() or timedelta()) // timedelta(seconds=1)

    start = block * _BLOCK_DAYS * _SECONDS_A_DAY
    changes = [(start, offset_at(start))]
    for day in range(start, start + _BLOCK_DAYS * _SECONDS_A_DAY, _SECONDS_A_DAY):
        if (offset := offset_at(day + _SECONDS_A_DAY)) != changes[-1][1]:
            seconds = range(day, day + _SECONDS_A_DAY)
            second = bisect_left(seconds, True, key=lambda s: offset_at(s) != changes[-1][1])
            changes.append((day + second, offset))
    return changes
