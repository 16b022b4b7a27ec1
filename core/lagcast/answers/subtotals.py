"""Finds the series that are themselves totals, such as a region named "Total".

They are stored and forecast like any other, but adding them to their parts would count those twice.
The readings decide: a name alone will not do, as Total is also a brand of petrol.
"""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.history import History
from lagcast_core.sorted_ids import once_for_ids

_WORDS = r"(sub)?totals?|totaa?l[et]?|all|overall|sum|summe|suma|(ins)?gesamt"
_NAME = re.compile(rf"(\b|_)({_WORDS})(\b|_)", re.IGNORECASE)
_PARTS = re.compile(r"(?<!\\)/")  # of an id that was made from several columns
_STEPS, _LEAST_STEPS = 12, 6  # the newest, which decide
_NAMED_RATIOS = 0.97, 1.25  # to the sum of its parts, some of which may not be listed
_ROUNDING = 1e-3


def find_subtotals(history: History) -> Bools:
    """By series."""
    ids, values = history.ids, history.values[-_STEPS:]
    found = _exact_totals(values, ids.variable)
    for named, group in _named_totals(ids.locations):
        key = group[ids.location] * len(ids.variables) + ids.variable
        is_named = named[ids.location]
        parts, count = _sums(values, key, (key >= 0) & ~is_named, key[is_named])
        own, (low, high) = values[:, is_named], _NAMED_RATIOS
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = own / parts
        # Beside a single other series it has to be the same, as many pairs are alike in size.
        agrees = np.where(count > 1, (low <= ratio) & (ratio <= high), own == parts)
        found[is_named] |= 2 * (agrees & (own != 0)).sum(0) > (~np.isnan(own) & (own != 0)).sum(0)
    return found


def _exact_totals(values: Floats, variable: Ints) -> Bools:
    """Under any name, such as "World": a series that follows the sum of all others as it varies."""
    found, sizes = np.zeros(len(variable), bool), np.nansum(np.abs(values), 0)
    largest = np.zeros(variable.max() + 1)
    np.maximum.at(largest, variable, sizes)
    # It is as large as all others together, which rules out nearly everything at little cost.
    candidate = (sizes == largest[variable]) & (
        2.1 * sizes > np.bincount(variable, sizes)[variable]
    )
    if candidate.any():
        own = values[:, candidate]
        parts, count = _sums(values, variable, ~candidate, variable[candidate])
        error, spread = np.abs(own - parts), np.fmax.reduce(own) - np.fmin.reduce(own)
        close = error <= np.minimum(_ROUNDING * np.abs(own), 0.02 * spread)
        follows = (close & (count > 1)).sum(0) >= np.maximum(
            _LEAST_STEPS, (~np.isnan(own)).sum(0) - 1
        )
        found[candidate] = follows & (spread > 0)
    return found


def _sums(values: Floats, key: Ints, parts: Bools, wanted: Ints) -> tuple[Floats, Floats]:
    """Steps x wanted keys: the sum of the `parts` with that key, and how many have a reading."""
    keys, position = np.unique(wanted, return_inverse=True)
    parts = parts & np.isin(key, keys)
    group, seen = np.searchsorted(keys, key[parts]), ~np.isnan(values[:, parts])
    sums, counts = (
        np.array([np.bincount(group, row, len(keys))[position] for row in each])
        for each in (np.where(seen, values[:, parts], 0), seen)
    )
    return sums.astype(float), counts.astype(float)


@once_for_ids
def _named_totals(locations: Sequence[str]) -> list[tuple[Bools, Ints]]:
    """Two arrays by location for each way of naming a total, as `North/Total` or `Total/Total`.

    One marks those so named. The other numbers each with its parts, and is -1 for other totals.
    """
    matches = pc.match_substring_regex(pa.array(locations, pa.string()), "(?i)" + _NAME.pattern)
    if not pc.any(matches).as_py():
        return []
    split = [_PARTS.split(name) for name in locations]
    patterns = [tuple(bool(_NAME.search(part)) for part in parts) for parts in split]
    found = []
    for pattern in {one for one in patterns if any(one)}:
        groups: dict[tuple[str, ...], int] = {}
        group = np.full(len(locations), -1)
        for at, (parts, own) in enumerate(zip(split, patterns, strict=True)):
            # A lone "Total" is that of all locations, however many parts their ids have.
            if own == pattern or (not any(own) and (all(pattern) or len(own) == len(pattern))):
                rest = tuple(part for part, total in zip(parts, pattern, strict=False) if not total)
                group[at] = groups.setdefault(rest, len(groups))
        found.append((np.array([own == pattern for own in patterns]), group))
    return found
