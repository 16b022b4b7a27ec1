"""A view of a stored stream, within the service's limits."""

from collections.abc import Iterable

from lagcast import limits
from lagcast.answers.view import Reread, View
from lagcast_core.errors import LimitError
from lagcast_core.forecasting import Model
from lagcast_service.streams.pages import Pages
from lagcast_service.streams.replica import Replica
from lagcast_service.streams.sharing import expect

_USUAL_COLUMNS = 9  # of a forecast
_PATHS_COST = 4  # of a cell's sample paths, beside its forecast


class ServedView(View):
    def __init__(self, replica: Replica, model: Model | None, reread: Reread) -> None:
        super().__init__(replica.window, replica.places, model, reread)
        self.name, self.head, self.settings = replica.name, replica.head, replica.settings
        self.pages = Pages(len(self.live))

    def why_no_model(self) -> str:
        attempt = self.head.attempt
        if attempt and attempt.error:
            return f"there is no model, as the last refit failed: {attempt.error}"
        if not self.head.is_fitted_through(self.head.revision):
            return "there is no model yet; forecasts are simple until the next refit"
        return super().why_no_model()

    def expect(self, cells: int) -> None:
        expect(cells)

    def expect_paths(self, series: int, steps: int) -> None:
        if series * steps > limits.MAX_SUMMED_CELLS:
            raise LimitError(
                f"{series:,} series x {steps:,} steps are past the limit of "
                f"{limits.MAX_SUMMED_CELLS:,} for totals and crossings; ask for fewer at a time"
            )
        expect(series * steps * _PATHS_COST)

    def expect_table(self, rows: int, columns: int, *ids: Iterable[str]) -> None:
        check_answer_size(rows, columns, *ids)


def check_answer_size(rows: int, columns: int, *ids: Iterable[str]) -> None:
    """Refuse a table before computing it. `ids` are the values of each of its text columns."""
    expect(rows * columns // _USUAL_COLUMNS)
    text = sum(max(map(len, map(str.encode, column)), default=0) for column in ids)
    if rows * (8 * columns + text) > limits.MAX_ANSWER_BYTES:
        raise LimitError(
            f"an answer of {rows:,} rows and {columns} columns is past the limit of "
            f"{limits.MAX_ANSWER_BYTES // limits.MIB} MiB; ask for fewer series or steps at a time"
        )
