"""Tables as the caller's kind of frame, with the caller's id columns. All of this needs pyarrow."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, Self, get_args

from lagcast_client.uploads import as_frame, is_from

Library = Literal["pandas", "polars", "pyarrow"]

# polars takes an offset from UTC only in whole hours.
_ZONES_OF_OFFSETS = {
    "+03:30": "Asia/Tehran",
    "+04:30": "Asia/Kabul",
    "+05:30": "Asia/Kolkata",
    "+05:45": "Asia/Kathmandu",
    "+06:30": "Asia/Yangon",
    "+09:30": "Australia/Darwin",
}


def library_of(rows: object) -> Library | None:
    if is_from(rows, "pandas") or is_from(rows, "pandas", "Series"):
        return "pandas"
    if is_from(rows, "polars") or is_from(rows, "polars", "LazyFrame"):
        return "polars"
    return "pyarrow" if is_from(rows, "pyarrow", "Table") else None


def id_columns_of(layouts: Iterable[Mapping[str, Any]] | None) -> Sequence[str]:
    """Those that the first table with any had."""
    named = (layout.get("location_column", ()) for layout in layouts or ())
    return next((names for names in named if set(names) - {"location"}), ())


def split_id(location: str) -> list[str]:
    """The cells that a location was joined from."""
    if "\\" not in location:
        return location.split("/")
    parts = re.findall(r"(?s)((?:\\.|[^/])*)/", f"{location}/")
    return [re.sub(r"\\(.)", r"\1", part) for part in parts]


def _with_named_zones(table: Any) -> Any:
    """The same instants, in a zone with a name where theirs is an offset of part of an hour."""
    import pyarrow as pa

    for at, column in enumerate(table.schema):
        zone = getattr(column.type, "tz", None) or ""
        if zone.startswith(("+", "-")) and not zone.endswith(":00"):
            named = pa.timestamp(column.type.unit, _ZONES_OF_OFFSETS.get(zone, "UTC"))
            table = table.set_column(at, column.name, table[at].cast(named))
    return table


@dataclass
class Framing:
    """Ids are text in a stream. Those that came as numbers go back as numbers, ready to join."""

    library: Library
    types: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.library not in get_args(Library):
            raise ValueError(f"frames is one of {get_args(Library)}, not {self.library!r}")

    @classmethod
    def of(cls, source: object, library: Library | None) -> Self:
        """For the answers to one table: by default its own kind, and Arrow after a file."""
        framing = cls(library or library_of(source) or "pyarrow")
        framing.note_types(source)
        return framing

    def note_types(self, rows: Any) -> None:
        import pyarrow as pa

        if is_from(rows, "polars", "LazyFrame"):
            rows = rows.head(0)
        if (frame := as_frame(rows)) is None:
            return
        empty = frame[:0]
        schema = (
            pa.Schema.from_pandas(empty) if is_from(frame, "pandas") else pa.table(empty).schema
        )
        for column in schema:
            kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
            if pa.types.is_integer(kind) or pa.types.is_floating(kind):
                self.types.setdefault(column.name, kind)

    def frame(self, table: Any, id_columns: Sequence[str]) -> Any:
        """An Arrow table as a frame."""
        table = self.with_ids(table, id_columns)
        if self.library == "polars":
            import polars

            return polars.from_arrow(_with_named_zones(table))
        return table.to_pandas() if self.library == "pandas" else table

    def with_ids(self, table: Any, id_columns: Sequence[str]) -> Any:
        import pyarrow as pa

        for at, name in enumerate(table.column_names):
            if name in id_columns and name != "location" and table[at].type == pa.string():
                table = table.set_column(at, name, self._typed(name, table[at]))
        if "location" not in table.column_names or not id_columns:
            return table
        coded = table["location"].combine_chunks().dictionary_encode()
        count, after = len(id_columns), table.column_names.index("location") + 1
        cells = [split_id(name) if count > 1 else [name] for name in coded.dictionary.to_pylist()]
        # Such as `*`, which stands for all locations.
        cells = [row if len(row) == count and row != ["*"] else [""] * count for row in cells]
        for position, name in reversed(list(enumerate(id_columns))):
            if name not in table.column_names:
                texts = pa.array([row[position] or None for row in cells], pa.string())
                table = table.add_column(after, name, self._typed(name, texts).take(coded.indices))
        return table

    def _typed(self, name: str, texts: Any) -> Any:
        with suppress(ValueError):  # a later table may have brought ids that are no numbers
            return texts.cast(self.types.get(name, texts.type))
        return texts
