"""What the client returns for tables and for writes."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    import pandas
    import polars

_TIME_COLUMN = re.compile(r"origin|time|last_time|until|from|to|made_at|time_q[\d.]+")


class Table(list[dict[str, Any]]):
    """The server's rows: a list of dicts that can also become a data frame.

    In a frame, ISO times become datetimes, in UTC if they had an offset.
    """

    def to_pandas(self) -> "pandas.DataFrame":
        import pandas

        return pandas.DataFrame(self._columns())

    def to_polars(self) -> "polars.DataFrame":
        import polars

        return polars.DataFrame(self._columns(), strict=False)

    def _columns(self) -> dict[str, list[Any]]:
        names = dict.fromkeys(name for row in self for name in row)
        columns = {name: [row.get(name) for row in self] for name in names}
        for name in filter(_TIME_COLUMN.fullmatch, names):
            parsed = {text: _parse_time(text) for text in set(columns[name])}
            columns[name] = [parsed[text] for text in columns[name]]
        return columns


def _parse_time(time: Any) -> Any:
    if not isinstance(time, str):
        return time
    moment = datetime.fromisoformat(time)
    # Offsets change with daylight saving, and a frame's column has only one zone.
    return moment.astimezone(UTC) if moment.tzinfo else moment


@dataclass(frozen=True)
class Receipt:
    """What the server stored durably. Receipts add up with `+`."""

    accepted: int = 0
    replaced: int = 0
    too_old: int = 0
    unused_columns: frozenset[str] = frozenset()
    notes: frozenset[str] = frozenset()
    new_series: int = field(default=0, compare=False)
    upload: int | None = field(default=None, compare=False)  # None in a sum of several

    @classmethod
    def read(cls, answer: dict[str, Any]) -> Self:
        unused, notes = (frozenset(answer[name]) for name in ("unused_columns", "notes"))
        counts = answer["accepted"], answer["replaced"], answer["too_old"]
        return cls(*counts, unused, notes, answer.get("new_series", 0), answer.get("upload"))

    def __add__(self, other: Self) -> Self:
        uploads = {one.upload for one in (self, other) if one.accepted}
        return type(self)(
            self.accepted + other.accepted,
            self.replaced + other.replaced,
            self.too_old + other.too_old,
            self.unused_columns | other.unused_columns,
            self.notes | other.notes,
            self.new_series + other.new_series,
            uploads.pop() if len(uploads) == 1 else None,
        )
