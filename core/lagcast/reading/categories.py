"""Inputs known ahead that are not numbers.

True and false become 1 and 0. Other text becomes codes 0, 1, 2, ..., and the stream stores the
label of each code. Labels are only ever appended, so a stored code keeps its meaning.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from lagcast.limits import MAX_ID_LENGTH, MAX_LABELS
from lagcast.reading.batch import Batch
from lagcast.reading.ids import looks_of, tidied
from lagcast.reading.numbers import NumberReader, Spelling
from lagcast.reading.schema import Labels
from lagcast.reading.table import Column, Piece, as_text, listed, shown
from lagcast_core.arrays import Bools, Floats
from lagcast_core.errors import InputError, LimitError
from lagcast_core.observations import Observations

BLANK = "(blank)"  # the label of an empty cell, where that means "no campaign" and not "unknown"
TRUTH = {"true": 1, "yes": 1, "on": 1, "1": 1, "false": 0, "no": 0, "off": 0, "0": 0}
TRUTH_LETTERS = ({"y": 1, "n": 0}, {"t": 1, "f": 0})
# Among numbers these mean not observed. Among words they are answers like any other.
LABELS_LIKE_GAPS = {"none", "unknown"}
DIGITS = range(10)


class InputReader:
    """Reads the inputs of one table, and extends the stream's labels with those that are new."""

    def __init__(self, numbers: NumberReader, labels: Labels) -> None:
        self._numbers = numbers
        self._labels = dict(labels)
        self._numbers_read: dict[str, Floats] = {}
        self.labels: dict[str, tuple[str, ...]] = {}  # of the text inputs that the table has

    def read(self, name: str, column: Column, piece: Piece, has_reading: Bools) -> Floats:
        """NaN where no value is given. `has_reading` marks the rows that are not only a plan."""
        column = self._numbers.without_missing(column)
        if column.value_type == pa.bool_():
            column = replace(column, cells=column.decoded().cells.cast(pa.string()))
        if name not in self._labels and not column.is_text:
            return self._as_numbers(name, self._numbers.read(column, piece))
        if not (column.is_label or column.is_empty):
            index = column.first_filled()
            raise column.error(index, f"an input is a number or text, not {column.show(index)}")
        cells, codes = column.distinct()
        spelling = Spelling(replace(column, cells=cells))
        texts = [tidied(as_text(cell).strip()) for cell in cells.to_pylist()]
        words = ~(spelling.numeric | spelling.missing | spelling.infinite)
        gaps = spelling.missing & ~np.isin([text.casefold() for text in texts], [*LABELS_LIKE_GAPS])
        blanks = bool((gaps[codes] & has_reading).any())
        if name not in self._labels:
            if (truth := _truth_values(texts, spelling.missing, blanks)) is not None:
                return self._as_numbers(name, truth[codes])
            numbers = spelling.values(".")[spelling.numeric]
            # A word among many different numbers is a mistake, which the number reader names.
            if not words.any() or not (_are_digits(numbers) or len(numbers) <= words.sum()):
                return self._as_numbers(name, self._numbers.read(column, piece))
            example = texts[int(words.argmax())]
            self._labels[name] = _labels_of_numbers(name, self._numbers_read.get(name), example)
        column.refuse(
            np.array([len(text) > MAX_ID_LENGTH or "\0" in text for text in texts])[codes],
            f"{{}} is no label: it has over {MAX_ID_LENGTH} characters, or a NUL",
        )
        if BLANK in self._labels[name] or (blanks and not gaps.all()):
            texts = [BLANK if gap else text for text, gap in zip(texts, gaps, strict=True)]
            gaps = np.zeros(len(texts), bool)
        values = np.full(len(texts), np.nan)
        given = [text for text, gap in zip(texts, gaps, strict=True) if not gap]
        self._labels[name], values[~gaps] = _extended(name, self._labels[name], given)
        self.labels = self.labels | {name: self._labels[name]}
        return values[codes]

    def _as_numbers(self, name: str, values: Floats) -> Floats:
        """A later piece may bring words, so remember enough to tell whether these were codes."""
        before = self._numbers_read.get(name, np.empty(0))
        if _are_digits(before):
            self._numbers_read[name] = np.union1d(before, values[~np.isnan(values)])
        return values


def recoded(
    batch: Batch, stored: Labels, stored_values: Callable[[str], Iterable[Floats]]
) -> tuple[Observations, Labels]:
    """The batch's rows under the stream's codes, and all labels that the stream then needs.

    `stored` may have grown since the batch was read. `stored_values` gives what the stream holds
    of a variable, and is asked only when that variable gets its first labels.
    """
    rows, labels = batch.observations, dict(stored)
    for name, own in batch.labels.items():
        if name not in labels:
            numbers = np.unique(np.concatenate([[], *map(np.unique, stored_values(name))]))
            labels[name] = _labels_of_numbers(name, numbers, own[-1])
        labels[name], codes = _extended(name, labels[name], own)
        if (codes != np.arange(len(codes))).any():
            values, chosen = rows.value.copy(), rows.matches(variables=[name])
            values[chosen] = codes[values[chosen].astype(int)]
            rows = replace(rows, value=values)
    for name in labels.keys() & rows.variables - batch.labels.keys():
        # Numbers from a door that reads no text, such as an agent's.
        values, chosen = rows.value.copy(), rows.matches(variables=[name])
        numbers, position = np.unique(values[chosen], return_inverse=True)
        labels[name], codes = _extended(name, labels[name], [*map(as_text, numbers.tolist())])
        values[chosen] = codes[position]
        rows = replace(rows, value=values)
    return rows, labels


def refuse_new_labels(batch: Batch, stored: Labels) -> None:
    """For a scenario: the model knows nothing of a label that the stream has never had."""
    for name, labels in batch.labels.items():
        if new := labels[len(known := stored.get(name, ())) :]:
            there = f"its labels are {listed(known)}" if known else "its values are numbers"
            raise InputError(f"{name!r} has never been {shown(new[-1])}; {there}", field=name)


def _truth_values(texts: Sequence[str], gaps: Bools, blanks: bool) -> Floats | None:
    """1, 0 or NaN for each text, if all are true or false. Yes beside blanks is a label instead."""
    given = [text.casefold() for text, gap in zip(texts, gaps, strict=True) if not gap]
    spellings: Sequence[Mapping[str, int]] = TRUTH, *TRUTH_LETTERS
    for truth in spellings:
        if given and all(text in truth for text in given):
            values = np.full(len(texts), np.nan)
            values[~gaps] = [truth[text] for text in given]
            only_yes = blanks and 0 not in values and given != ["1"]
            return None if only_yes else values
    return None


def _are_digits(numbers: Floats) -> bool:
    return bool(np.isin(numbers, DIGITS).all())


def _labels_of_numbers(name: str, numbers: Floats | None, word: str) -> tuple[str, ...]:
    """Labels under which the numbers that an input had before its first word are their own codes.

    A column of holidays may be 0 for months before its first `a`.
    """
    if numbers is None or not len(numbers):
        return ()
    if not _are_digits(numbers):
        raise InputError(f"{shown(word)} is not a number, as its other values are", field=name)
    return tuple(map(str, range(int(numbers.max()) + 1)))


def _extended(
    name: str, labels: Sequence[str], texts: Sequence[str]
) -> tuple[tuple[str, ...], Floats]:
    """The labels with any new texts appended, and each text's code."""
    longer, codes = list(labels), {_key(label): code for code, label in enumerate(labels)}
    for text in texts:
        if codes.setdefault(_key(text), len(longer)) == len(longer):
            longer.append(text)
        if len(longer) > MAX_LABELS:
            cause = f"an input that is text may have at most {MAX_LABELS:,} different values"
            raise LimitError(cause, field=name)
    return tuple(longer), np.array([codes[_key(text)] for text in texts], float)


def _key(label: str) -> str:
    """Equal for labels that look alike, or differ only in how they spell true or false."""
    looks = looks_of(label)
    return str(TRUTH.get(looks, looks))
