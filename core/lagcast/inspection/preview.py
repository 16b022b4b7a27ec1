"""How a table would be read and what it would change, as a document and as text."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel, Field

from lagcast.inspection.changes import Changes
from lagcast.inspection.details import Attached
from lagcast.reading import Role
from lagcast.reading.options import flag
from lagcast.reading.places import DetailRole
from lagcast_core.errors import InputError
from lagcast_core.window.rules import Kind

SHOWN_ROWS = 10
SHOWN_SERIES = 20
PRINTED_LINES = 20
ROLE_OPTIONS = [f"{role}_column" for role in ("time", "location", "variable", "value", "ignore")]


class ColumnRole(BaseModel, defer_build=True):
    name: str
    role: Role | DetailRole | None = Field(description="Null if the table is refused before that.")
    stream_name: str | None = Field(default=None, description="If the stream has another for it.")
    examples: list[str] = Field(description="Its first cells, as written.")


class Refusal(BaseModel, defer_build=True):
    detail: str
    row: int | None
    field: str | None

    @classmethod
    def of(cls, error: InputError) -> "Refusal":
        return cls(detail=str(error), row=error.row, field=error.field)


class DetailsPreview(Attached):
    refusal: Refusal | None = Field(default=None, description="Why storing it would fail.")
    columns: list[ColumnRole]
    sheets: tuple[str, ...] = Field(description="Of a workbook.")


class Preview(BaseModel, defer_build=True):
    refusal: Refusal | None = Field(
        default=None,
        description="Why storing it would fail. A log is then shown as it would be read as events.",
    )
    holds: Literal["values", "details"] = Field(
        default="values", description="With `details`, it looks like a locations table."
    )
    columns: list[ColumnRole]
    sheets: tuple[str, ...] = Field(default=(), description="Of a workbook.")
    options: dict[str, Any] = Field(
        default={}, description="Input options that say outright how it was read."
    )
    kind: Kind | None = None
    timezone: str | None = None
    step: str | None = None
    start: str | int | None = None
    end: str | int | None = None
    values: int = 0
    series: int = 0
    first_series: list[dict[str, Any]] = Field(
        default=[], description="`location, variable, values`"
    )
    first_rows: list[dict[str, Any]] = Field(
        default=[], description="`time, location, variable, value`, and a text input's `label`"
    )
    changes: Changes | None = Field(default=None, description="Null for a stream without rows.")
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.text()

    def text(self, *, flags: bool = False) -> str:
        """Options are spelled as the command's `flags`, or as keywords."""
        columns = [
            {
                "column": c.name,
                "role": (c.role or "?") + (f", as {c.stream_name}" if c.stream_name else ""),
                "first cells": " | ".join(dict.fromkeys(c.examples)),
            }
            for c in self.columns
        ]
        parts = [_aligned(columns, len(columns))]
        if self.values:
            step = f", in steps of {self.step}" if self.step else ""
            summary = f"{self.values:,} values of {self.series:,} series, as {self.kind}"
            parts = [f"{summary}\nfrom {self.start} to {self.end}{step}", *parts]
            parts += [
                _aligned(self.first_series[:5], self.series),
                _aligned(self.first_rows[:5], 0),
            ]
            changes = self.changes.notes() if self.changes else []
            parts += [
                "\n".join(self.notes),
                "\n".join(changes),
                f"Read as with: {_spelled(self.options, flags)}",
            ]
        if self.holds == "details":
            where = "--locations" if flags else "locations or set_locations"
            parts.append(f"It looks like a table that describes locations, as {where} takes.")
        if self.columns:
            names = map(flag, ROLE_OPTIONS) if flags else ROLE_OPTIONS
            parts.append(f"To change a column's role: {', '.join(names)}")
        return "\n\n".join(filter(None, parts))


def columns_of(
    examples: Mapping[str, list[str]],
    roles: Mapping[str, Role | DetailRole],
    renamed: Mapping[str, str],
) -> list[ColumnRole]:
    return [
        ColumnRole(
            name=name,
            role=roles.get(name),
            stream_name=renamed.get(name),
            examples=examples.get(name, []),
        )
        for name in {**examples, **roles}
    ]


def _aligned(rows: Sequence[Mapping[str, Any]], total: int) -> str:
    if not rows:
        return ""
    cells = [
        [*rows[0]],
        *(
            [str("" if cell is None else cell)[:80] for cell in row.values()]
            for row in rows[:PRINTED_LINES]
        ),
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    more = total - len(cells) + 1
    return "\n".join(lines + [f"and {more:,} more"] * (more > 0))


def _spelled(options: Mapping[str, Any], flags: bool) -> str:
    if not flags:
        return ", ".join(f"{name}={value!r}" for name, value in options.items())
    words = []
    for name, given in options.items():
        for value in given if isinstance(given, list) else [given]:
            words += [flag(name), *([] if value is True else [value])]
    return shlex.join(words)
