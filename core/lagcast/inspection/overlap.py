"""Which of a table's rows a stream already holds."""

from collections.abc import Iterable, Iterator

import numpy as np

from lagcast.inspection.changes import Changes
from lagcast.reading import Target
from lagcast.store.parts import reading_hashes
from lagcast_core.arrays import Bools, Ints
from lagcast_core.observations import Observations


class StoredRows:
    """Rows as 64-bit hashes: of their time and series, and of those with their value."""

    def __init__(self, chunks: Iterable[Observations]) -> None:
        readings, whole = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for rows in chunks:
            readings.append(reading_hashes(rows))
            whole.append(_whole_marks(rows))
        self._readings, self._whole = (np.sort(np.concatenate(m)) for m in (readings, whole))

    def __len__(self) -> int:
        return len(self._whole)

    def counted_in(
        self, changes: Changes, batches: Iterable[Observations], target: Target
    ) -> Changes:
        """With the numbers of stored rows that the batches replace, change or repeat."""
        replaced = changed = repeated = 0
        for rows, equal in self.compare(batches) if len(self) else ():
            marks = reading_hashes(rows)
            held = self._readings.take(self._readings.searchsorted(marks), mode="clip") == marks
            events = ~rows.matches(variables=target.known_ahead) & bool(target.events)
            replaced += int((held & ~events).sum())
            changed += int((held & ~events & ~equal).sum())
            repeated += int((equal & events).sum())
        counts = {"replaced": replaced, "changed": changed, "repeated": repeated}
        return changes.model_copy(update=counts)

    def compare(self, batches: Iterable[Observations]) -> Iterator[tuple[Observations, Bools]]:
        """Each batch, and which of its rows equal a stored one. A stored row matches only one."""
        used = np.zeros(len(self), np.int32)  # counted at the first of each run of equal marks
        for rows in batches:
            marks = _whole_marks(rows)
            order = np.argsort(marks, kind="stable")
            marks = marks[order]
            start, stop = (np.searchsorted(self._whole, marks, side) for side in ("left", "right"))
            turn = np.arange(len(marks)) - np.searchsorted(marks, marks)
            found = np.flatnonzero(start < stop)
            found = found[turn[found] + used[start[found]] < (stop - start)[found]]
            np.add.at(used, start[found], 1)
            equal = np.zeros(len(rows), bool)
            equal[order[found]] = True
            yield rows, equal


def _whole_marks(rows: Observations) -> Ints:
    marks = reading_hashes(rows)
    return (marks ^ marks >> 31) * 0x2545F4914F6CDD1D + rows.value.view(np.int64)
