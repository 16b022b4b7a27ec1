"""Giving a table's columns and ids the names that the stream has for them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache

from lagcast.limits import MAX_COLUMNS
from lagcast.reading.names import plain
from lagcast.reading.options import ReadOptions
from lagcast.reading.schema import Target
from lagcast.reading.table import Piece, shown
from lagcast_core.errors import InputError


def new_names(options: ReadOptions, target: Target) -> dict[str, str]:
    """What the option `rename` says, now or for an earlier table."""
    pairs = [*options.rename, *(pair for schema in target.schemas for pair in schema.rename)]
    # Either name may hold an equals sign, so every way of splitting the pair is kept.
    return {
        pair[: sign.start()]: pair[sign.end() :]
        for pair in reversed(pairs)
        for sign in re.finditer("(?<=.)=(?=.)", pair)
    }


class ColumnNames:
    """A name that differs from one of the stream's only in letter case or spacing is that name."""

    def __init__(
        self, options: ReadOptions, target: Target, attributes: Iterable[str] = ()
    ) -> None:
        self._options, self._target = options, target
        self._stated = new_names(options, target)
        self._known = {name for schema in target.schemas for name in schema.columns}
        self._known.update(target.known_ahead, attributes)
        self._seen: set[str] = set()
        self.renamed: dict[str, str] = {}  # of the table's columns so far

    def rename(self, piece: Piece) -> Piece:
        if unseen := [name for name in piece.columns if name not in self._seen]:
            self._seen.update(unseen)
            self._match(unseen, piece)
        if not self.renamed:
            return piece
        columns = {}
        for name, column in piece.columns.items():
            new = self.renamed.get(name, name)
            if new in columns:
                cause = f"two columns would be named {shown(new)}; rename only one of them"
                raise InputError(cause, field=name)
            columns[new] = column if new == name else replace(column, name=new)
        return replace(piece, columns=columns)

    def _match(self, names: list[str], piece: Piece) -> None:
        for name in self._stated.keys() & names:
            new = self._stated[name]
            stated_now = f"{name}={new}" in self._options.rename
            if stated_now or new not in piece.columns:
                self.renamed[name] = new
        names = [name for name in names if name not in self._known and name not in self.renamed]
        if not (names and (self._known or self._target.schemas)):
            return
        # A program's column of text is never a series, and may come with every small write.
        may_be_series = piece.saved_by_hand or not all(piece.columns[n].is_text for n in names)
        theirs = {*self._known, *(self._target.series_names() if may_be_series else ())}
        keys = (name for schema in self._target.schemas for name in schema.key_columns)
        by_words, by_spelling = {plain(name): name for name in keys}, _by_spelling(theirs)
        taken = {*piece.columns, *self.renamed.values()}
        for name in names:
            new = by_spelling.get(folded(name)) or by_words.get(plain(name), "")
            if new and new not in taken and name not in theirs:
                self.renamed[name] = new
                taken.add(new)


def with_column_names(options: ReadOptions, names: Mapping[str, str]) -> ReadOptions:
    """The same options for a table whose columns have these new names."""
    if not names:
        return options
    lists = ("time_column", "location_column", "value_column", "ignore_column", "validity_column")
    variable = options.variable_column
    return options.model_copy(
        update={key: [names.get(name, name) for name in getattr(options, key)] for key in lists}
        | {"variable_column": variable and names.get(variable, variable)}
    )


@lru_cache(maxsize=MAX_COLUMNS)
def folded(name: str) -> str:
    """`Units sold` and `units_sold` are one name, but `A+` and `A-` are two."""
    return " ".join(name.casefold().replace("_", " ").split())


def _by_spelling(names: Iterable[str]) -> dict[str, str]:
    return {folded(name): name for name in sorted(names, reverse=True)}
