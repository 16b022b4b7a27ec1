"""Which series are filled together, so that one series costs one panel and not the stream.

A stream is halved again and again: by its coordinates if it has them, and else by its ids and then
by how the series have moved lately. The panels do not depend on which series are asked for.
"""

from collections.abc import Iterator

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.moments import carried_forward, ratio
from lagcast_core.forecasting.neighbours import directions
from lagcast_core.history import History

_MOST_COMPARED = 4096  # series, by their readings
_COMPARED_ROWS = 256


class Panels:
    def __init__(self, history: History) -> None:
        self._history = history
        self._every: Ints | None = None
        self._halves: dict[tuple[int, int], tuple[Ints, Ints]] = {}

    def around(self, wanted: Ints, size: int) -> Iterator[Ints]:
        """Those of at most `size` series that hold the wanted ones. Series are rising in each."""
        if self._every is None:
            self._every = np.arange(len(self._history.ids.location))
        waiting = [(self._every, wanted)]
        while waiting:
            members, some = waiting.pop()
            if len(members) <= size:
                yield members
                continue
            if (key := (int(members[0]), len(members))) not in self._halves:
                order = np.argsort(self._axis(members), kind="stable")
                first, second = (np.sort(members[half]) for half in np.array_split(order, 2))
                self._halves[key] = first, second
            for half in self._halves[key]:
                inside = half[np.searchsorted(half, some).clip(max=len(half) - 1)] == some
                if inside.any():
                    waiting.append((half, some[inside]))

    def _axis(self, members: Ints) -> Floats | Ints:
        """A number for each series, which is near those of the series that tell most about it."""
        history = self._history
        if history.coordinates is not None:
            places = history.coordinates[history.ids.location[members]]
            if np.isfinite(places).all(1).mean() > 0.5 and np.ptp(np.nan_to_num(places), 0).any():
                points = directions(places)[0]
                spread = np.fmax.reduce(points) - np.fmin.reduce(points)
                return np.asarray(points[:, spread.argmax()])
        if len(members) > _MOST_COMPARED:
            return members
        recent = carried_forward(history.values[-_COMPARED_ROWS:, members])
        changes: Floats = np.nan_to_num(np.diff(recent / 2, axis=0))
        changes = ratio(changes, np.abs(changes).max(0, initial=0)).astype(np.float32)
        changes = ratio(changes, np.linalg.norm(changes, axis=0))
        changes -= changes.mean(1, keepdims=True)
        axis: Floats = np.random.default_rng(0).standard_normal(len(members), np.float32)
        for _ in range(12):  # the power method, for the first principal component
            axis = changes @ axis @ changes
            axis /= np.abs(axis).max() or 1
        return axis
