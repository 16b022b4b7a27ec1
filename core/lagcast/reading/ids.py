"""Location and variable ids. They are text, whatever they look like."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lagcast.limits import MAX_ID_LENGTH
from lagcast.reading.table import Column, as_text
from lagcast.tables.formulas import unescape_formulas
from lagcast.tables.ids import recognise_ids
from lagcast_core.arrays import Ints
from lagcast_core.sorted_ids import SortedIds, once_for_ids


@dataclass(frozen=True)
class IdColumn:
    names: tuple[str, ...]  # each once
    codes: Ints  # int32 positions in `names`

    @classmethod
    def of(cls, names: Iterable[str], codes: Ints) -> "IdColumn":
        """From names that may repeat."""
        positions: dict[str, int] = {}
        merged = [positions.setdefault(name, len(positions)) for name in names]
        return cls(tuple(positions), np.array(merged, np.int32)[codes])

    def take(self, rows: Ints) -> "IdColumn":
        """Those rows' ids, without the names that none of them has."""
        codes = self.codes[rows]
        used = np.zeros(len(self.names), bool)
        used[codes] = True
        if used.all():
            return IdColumn(self.names, codes)
        names = tuple(self.names[code] for code in np.flatnonzero(used))
        return IdColumn(names, (used.cumsum(dtype=np.int32) - 1)[codes])

    def renamed(self, new_names: Mapping[str, str]) -> "IdColumn":
        if not new_names or new_names.keys().isdisjoint(self.names):
            return self
        return IdColumn.of((new_names.get(name, name) for name in self.names), self.codes)

    def first_rows(self) -> Ints:
        """Where each name first occurs."""
        return np.unique(self.codes, return_index=True)[1]


def read_ids(column: Column, *, tidy: bool, default: str | None = None) -> IdColumn:
    """`default` stands for an empty cell, which is otherwise an error."""
    if not (column.is_label or column.is_empty):
        index = column.first_filled()
        raise column.error(index, f"an id is text or a number, not {column.show(index)}")
    if known := recognise_ids(column.cells, _are_plain):  # as in one step of a fleet
        return IdColumn(known[1], known[0])
    cells, codes = column.distinct()
    if not cells.equals(column.cells) and (known := recognise_ids(cells, _are_plain)):
        return IdColumn(known[1], known[0][codes])
    names = [as_text(cell) for cell in cells.to_pylist()]
    if tidy:
        names = [tidied(name) for name in names]
    if default is not None:
        names = [name or default for name in names]
    for code, name in enumerate(names):
        if name != default and (fault := id_fault(name)):
            raise column.error(int((codes == code).argmax()), fault)
    return IdColumn.of(names, codes)


@once_for_ids
def _are_plain(names: Sequence[str]) -> bool:
    """Whether reading them would change none, and find nothing to refuse or to remark on."""
    return not (any(id_fault(n) or tidied(n) != n for n in names) or lookalikes(iter(names)))


def id_fault(name: str) -> str | None:
    if not name or name.isspace():
        return "the id is missing"
    if len(name) > MAX_ID_LENGTH:
        return f"the id has {len(name):,} characters; the limit is {MAX_ID_LENGTH}"
    if "\0" in name:
        return "the id holds a NUL character"
    return None


def lookalikes(names: Iterable[str]) -> tuple[str, str] | None:
    """Two ids that were probably meant as one."""
    if isinstance(names, SortedIds) and _are_plain(names.whole):
        return None
    seen: dict[str, str] = {}
    for name in names:
        if (first := seen.setdefault(looks_of(name), name)) != name:
            return first, name
    return None


def looks_of(name: str) -> str:
    """Equal for texts that differ only in letter case, in a letter's form, or at their ends."""
    return unicodedata.normalize("NFKC", name).casefold().strip(" \t.")


def tidied(name: str) -> str:
    """Undo what saving does to text: decomposed accents, and the ' that disarms a formula."""
    return unicodedata.normalize("NFC", unescape_formulas(name))


def combine(parts: Sequence[IdColumn]) -> IdColumn:
    """One id for each row from several, joined by `/`. Different parts give different ids."""
    codes = parts[0].codes.astype(np.int64)
    first = parts[0].first_rows() if len(parts) == 1 else codes
    for part in parts[1:]:
        _, first, codes = np.unique(
            codes * len(part.names) + part.codes, return_index=True, return_inverse=True
        )
    names = (joined_id(part.names[part.codes[row]] for part in parts) for row in first)
    return IdColumn(tuple(names), codes.astype(np.int32))


def joined_id(cells: Iterable[str]) -> str:
    return "/".join(cell.replace("\\", "\\\\").replace("/", "\\/") for cell in cells)
