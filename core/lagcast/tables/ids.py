"""Ids as Arrow columns, and back."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lagcast_core.arrays import Ints
from lagcast_core.observations import trim_codes
from lagcast_core.sorted_ids import MANY_IDS, SortedIds, once_for_ids, recent_ids

_MOST_SEARCHED = 8  # known ids, for each one that is looked for

# Most senders keep to one order, which spares the search.
_lately: list[tuple[pa.Array, tuple[Ints, SortedIds]]] = []


def id_column(ids: Sequence[str], codes: Ints) -> pa.Array:
    if len(codes) < len(ids) // 64:
        return pa.array([ids[code] for code in codes.tolist()], pa.string())
    return _as_arrow(ids).take(codes)


def recognise_ids(
    cells: pa.Array, usable: Callable[[SortedIds], bool]
) -> tuple[Ints, SortedIds] | None:
    """Many cells as codes and ids, if a recent list of ids has them all."""
    kind = cells.type
    textual = pa.types.is_string(kind) or pa.types.is_large_string(kind)
    if len(cells) < MANY_IDS or cells.null_count or not (textual or pa.types.is_integer(kind)):
        return None
    if not (recent := recent_ids()) or len(cells) > len(recent[-1]):
        return None
    cells = cells.cast(pa.string())
    known = [(seen, found) for seen, found in _lately if any(found[1].whole is r for r in recent)]
    if found := next((found for seen, found in known if seen.equals(cells)), None):
        return found
    probes = cells.take(np.linspace(0, len(cells) - 1, 32, dtype=int)).to_pylist()
    for ids in recent:
        fits = len(cells) <= len(ids) <= _MOST_SEARCHED * len(cells)
        if fits and all(map(ids.holds, probes)) and usable(ids):
            if not (codes := pc.index_in(cells, _as_arrow(ids))).null_count:
                found = trim_codes(codes.to_numpy(), ids)
                own = pa.concat_arrays([cells])  # a slice would keep its whole table in memory
                _lately[:] = [(own, found), *known][:_MOST_SEARCHED]
                return found
    return None


@once_for_ids
def _as_arrow(ids: Sequence[str]) -> pa.Array:
    return pa.array(ids, pa.string())
