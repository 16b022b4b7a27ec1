"""A table as a format hands it over, a piece at a time, before any cell has a meaning."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lagcast.limits import MAX_CELLS, MAX_COLUMNS, MAX_ID_LENGTH, MAX_ROWS
from lagcast.reading.times.dates import looks_like_clock, looks_like_date
from lagcast_core.arrays import Bools, Ints
from lagcast_core.errors import InputError, LimitError

PIECE_CELLS = 1_000_000
FLAT = 'send flat rows as the outermost array: [{"time": ..., "value": ...}, ...]'
TEXT_TYPES = {pa.string().id, pa.large_string().id}


@dataclass(frozen=True)
class Column:
    name: str
    cells: pa.Array
    rows: Ints  # each cell's data row in the whole table, from 1

    @property
    def value_type(self) -> pa.DataType:
        kind = self.cells.type
        return kind.value_type if pa.types.is_dictionary(kind) else kind

    @property
    def is_text(self) -> bool:
        return self.value_type.id in TEXT_TYPES

    @property
    def is_numeric(self) -> bool:
        kind = self.value_type
        return bool(
            pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
        )

    @property
    def is_empty(self) -> bool:
        return bool(self.cells.null_count == len(self.cells))

    @property
    def is_label(self) -> bool:
        """Whether its cells could be ids."""
        return (
            self.is_text or self.is_numeric or self.value_type == pa.bool_()
        ) and not self.is_empty

    @property
    def holds_dates(self) -> bool:
        if self.is_text:
            return looks_like_date(self.first_text())
        return bool(pa.types.is_timestamp(self.value_type) or pa.types.is_date(self.value_type))

    @property
    def holds_clock(self) -> bool:
        """Whether its cells are times of day alone."""
        if self.is_text:
            return looks_like_clock(self.first_text())
        return bool(pa.types.is_time(self.value_type))

    def has_clock(self) -> bool:
        """Whether any of its dates has a time of day."""
        if not (self.is_text or self.holds_dates):
            return False
        texts = self.distinct()[0].cast(pa.string()).drop_null().to_pylist()
        return any(":" in text and "00:00:00" not in text for text in texts)

    def error(self, index: int, cause: str) -> InputError:
        return InputError(cause, row=int(self.rows[index]), field=self.name)

    def refuse(self, bad: Bools, cause: str) -> None:
        """Raise for the first bad cell, if any. `{}` in `cause` stands for that cell."""
        if bad.any():
            index = int(bad.argmax())
            raise self.error(
                index, cause.replace("{}", self.show(index)) if "{}" in cause else cause
            )

    def refuse_nulls(self, cause: str) -> None:
        if self.cells.null_count:
            self.refuse(flags(self.cells.is_null()), cause)

    def show(self, index: int) -> str:
        if pa.types.is_nested(self.value_type):
            return "a list or an object"
        if pa.types.is_temporal(self.value_type):
            return str(self.cells.slice(index, 1).cast(pa.string())[0])
        return shown(self.cells[index].as_py())

    def without(self, blank: Bools) -> "Column":
        return replace(self, cells=self.cells.take(pa.array(np.arange(len(blank)), mask=blank)))

    def take(self, positions: Ints) -> "Column":
        return Column(self.name, self.cells.take(positions), self.rows[positions])

    def first_text(self) -> str:
        """The first filled cell of a column of text or numbers."""
        cell = self.cells[self.first_filled() if self.cells.null_count else 0].as_py()
        return as_text(cell)[:MAX_ID_LENGTH]

    def examples(self) -> list[str]:
        cells = self.cells[:1000].drop_null()[:3]
        with suppress(pa.ArrowException):  # lists and bytes have no text
            return [text[:60] for text in cells.cast(pa.string()).to_pylist()]
        return []

    def all_match(self, pattern: str) -> bool:
        """Whether the filled cells, as lower-case text, are all like that."""
        if not (self.is_label and re.fullmatch(pattern, self.first_text().lower())):
            return False
        texts = self.distinct()[0].drop_null().cast(pa.string())
        return bool(matches(pc.utf8_lower(texts), pattern).all())

    def varies(self) -> bool:
        return not pa.types.is_nested(self.value_type) and len(self.distinct()[0].drop_null()) > 1

    def hashes(self) -> Ints:
        """Numbers that are equal for equal cells, also in other pieces."""
        if not self.is_label:
            return np.zeros(len(self.cells), np.int64)
        cells, codes = self.distinct()
        return np.array([hash(text) for text in cells.cast(pa.string()).to_pylist()])[codes]

    def first_filled(self) -> int:
        return int(flags(self.cells.is_valid()).argmax())

    def decoded(self) -> "Column":
        if not pa.types.is_dictionary(self.cells.type):
            return self
        if self.is_text:  # one long entry, repeated, could fill the memory
            too_long = pc.greater(pc.binary_length(self.cells.dictionary), MAX_ID_LENGTH)
            self.refuse(flags(too_long.take(self.cells.indices)), "{} is too long")
        return replace(self, cells=self.cells.dictionary_decode())

    def distinct(self) -> tuple[pa.Array, Ints]:
        """The distinct cells, null among them, and each cell's position in these."""
        # Kept by hand: before Python 3.12, cached_property makes all threads share one lock.
        if "_distinct" not in vars(self):
            vars(self)["_distinct"] = self._encoded()
        found: tuple[pa.Array, Ints] = vars(self)["_distinct"]
        return found

    def _encoded(self) -> tuple[pa.Array, Ints]:
        if not pa.types.is_dictionary(self.cells.type):
            encoded = self.cells.dictionary_encode("encode")
            return encoded.dictionary, encoded.indices.to_numpy()
        # A stored dictionary may hold entries that no row of this piece uses.
        indices = self.cells.indices
        if not indices.null_count and (np.diff(indices.to_numpy().astype(np.int64)) > 0).all():
            return self.cells.dictionary_decode(), np.arange(len(indices), dtype=np.int32)
        used = pc.dictionary_encode(indices, null_encoding="encode")
        return self.cells.dictionary.take(used.dictionary), used.indices.to_numpy()


@dataclass(frozen=True)
class Piece:
    """Consecutive rows of a table."""

    columns: dict[str, Column]
    rows: Ints
    saved_by_hand: bool = False  # CSV or a workbook, where spaces around an id mean nothing
    decimal_points: bool = True  # whether 1.234 is surely a little over one
    encoding: str | None = None  # if it was guessed
    notes: tuple[str, ...] = ()
    sheets: tuple[str, ...] = ()  # all that its workbook has

    @classmethod
    def of(cls, names: Sequence[str], arrays: Sequence[pa.Array], rows: Ints) -> "Piece":
        check_shape(len(rows), len(names))
        columns: dict[str, Column] = {}
        uses: Counter[str] = Counter()
        for name, cells in zip(names, arrays, strict=True):
            if len(name) > MAX_ID_LENGTH:
                raise InputError(f"the name {shown(name)} is over {MAX_ID_LENGTH} characters long")
            unique = name
            while unique in columns:
                uses[name] += 1
                unique = f"{name} ({uses[name] + 1})"
            columns[unique] = Column(unique, cells, rows)
        return cls(columns, rows)

    def take(self, positions: Ints) -> "Piece":
        columns = {name: column.take(positions) for name, column in self.columns.items()}
        return replace(self, columns=columns, rows=self.rows[positions])

    def with_columns(self, names: Sequence[str]) -> "Piece":
        """A key that no JSON row of this piece has is null in all of them."""
        absent = {
            name: Column(name, pa.nulls(len(self.rows)), self.rows)
            for name in names
            if name not in self.columns
        }
        return replace(self, columns=self.columns | absent) if absent else self


# Reads the table again from its start, to settle what one piece leaves open.
Reread = Callable[[], Iterator[Piece]]


def check_shape(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise LimitError(f"the table has {columns:,} columns; the limit is {MAX_COLUMNS:,}")
    if rows * columns > MAX_CELLS:
        raise LimitError(
            f"{rows:,} rows of {columns:,} columns are past the limit of {MAX_CELLS:,} cells"
        )


def check_rows(count: int, unit: str = "rows", limit: int = MAX_ROWS) -> None:
    if count > limit:
        raise LimitError(f"the request has more than {limit:,} {unit}; send it in parts")


def piece_rows(columns: int) -> int:
    """Very wide tables get larger pieces, as each piece costs something per column."""
    return max(PIECE_CELLS // max(columns, 1), 200)


def row_numbers(before: int, count: int) -> Ints:
    return np.arange(before + 1, before + count + 1)


def flags(mask: pa.Array) -> Bools:
    """An Arrow mask for numpy, with null as false."""
    result: Bools = mask.fill_null(False).to_numpy(zero_copy_only=False)
    return result


def matches(texts: pa.Array, pattern: str) -> Bools:
    return flags(pc.match_substring_regex(texts, f"^(?:{pattern})$"))


def as_text(cell: object) -> str:
    if cell is None or cell != cell:
        return ""
    # Workbooks, and frames with a gap, hold the id 7 as 7.0.
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def shown(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - 12} more" if len(names) > 12 else ""
    return ", ".join(map(shown, names[:12])) + more
