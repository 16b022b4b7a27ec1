"""A view of a stored stream, within the service's limits."""

from collections.abc import Sequence

from lagcast import limits
from lagcast.stream import StreamView
from lagcast.stream.replica import Replica
from lagcast_core.errors import LimitError
from lagcast_core.forecasting import Model
from lagcast_core.sorted_ids import once_for_ids
from lagcast_core.window.places import Places
from lagcast_service.streams.fairness import expect
from lagcast_service.streams.pages import Pages

_USUAL_COLUMNS = 9  # of a forecast
_PATHS_COST = 4  # of a cell's sample paths, beside its forecast


class ServedView(StreamView):
    def __init__(self, name: str, replica: Replica, places: Places, model: Model | None) -> None:
        super().__init__(name, replica, places, model)
        self.pages = Pages()

    def expect(self, cells: int) -> None:
        expect(cells)

    def expect_paths(self, series: int, steps: int) -> None:
        if series * steps > limits.MAX_SUMMED_CELLS:
            raise LimitError(
                f"{series:,} series x {steps:,} steps are past the limit of "
                f"{limits.MAX_SUMMED_CELLS:,} for totals and crossings; ask for fewer at a time"
            )
        expect(series * steps * _PATHS_COST)

    def expect_table(self, rows: int, columns: int, *ids: Sequence[str]) -> None:
        check_answer_size(rows, columns, *ids)


def check_answer_size(
    rows: int, columns: int, *ids: Sequence[str], limit: int = limits.MAX_ANSWER_BYTES
) -> None:
    """Refuse a table before computing it."""
    expect(rows * columns // _USUAL_COLUMNS)
    if answer_bytes(rows, columns, *ids) > limit:
        raise LimitError(
            f"an answer of {rows:,} rows and {columns} columns is past the limit of "
            f"{limit // limits.MIB:,} MiB; ask for fewer series or steps at a time"
        )


def answer_bytes(rows: int, columns: int, *ids: Sequence[str]) -> int:
    """At most. `ids` are the values of each of its text columns."""
    return rows * (8 * columns + sum(map(_longest, ids)))


@once_for_ids
def _longest(ids: Sequence[str]) -> int:
    return max(map(len, map(str.encode, ids)), default=0)
