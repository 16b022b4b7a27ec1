"""Values, from typed columns or from text as people write numbers."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lagcast.reading.options import DEFAULTS, DecimalMark, ReadOptions, option
from lagcast.reading.table import Column, Piece, Reread, flags, listed, matches
from lagcast_core.arrays import Bools, Floats

MISSING_WORDS = (
    *("na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "null", "none", "\\n"),
    *("missing", "unavailable", "unknown", "undefined", "no data", "n/e", "n.d."),
    *("", "-", ".", "..", ":"),
)
# Signs alone, as statistics offices write a gap, and a spreadsheet's errors.
MISSING_SIGNS = r"[-.:*?/_\x{2013}\x{2014}\x{2026}]+|#[A-Z/0]+[!?]"
INFINITE = r"(?i)[+-]?(inf|infinity|∞)"
GROUP = r"[ '\x{2019}\x{a0}\x{202f}]"


def _number(decimal: str, thousands: str) -> str:
    # Groups of two before the last are the Indian way: 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}(({thousands}|{GROUP})\d{{2,3}})*({thousands}|{GROUP})\d{{3}}"
    return rf"[+-]?((\d+|{grouped})({decimal}\d*)?|{decimal}\d+)([eE][+-]?\d+)?"


NUMBER: dict[DecimalMark, str] = {".": _number(r"\.", ","), ",": _number(",", r"\.")}
RESPELLINGS = (
    (r"\x{2212}", "-"),
    (r"^([-(]?)[$€£¥₹][\s\x{a0}]*|[\s\x{a0}]*[$€£¥₹%]$", r"\1"),
    (r"^\((\d.*)\)$", r"-\1"),
    (r"^(\d.*)-$", r"-\1"),
)


class Spelling:
    """A text column's distinct cells, and which decimal marks each can be read with."""

    def __init__(self, column: Column) -> None:
        cells, self.codes = column.distinct()
        texts = pc.utf8_trim_whitespace(cells.cast(pa.string()).fill_null(""))
        self.missing = flags(_is_missing(texts)) | matches(texts, MISSING_SIGNS)
        if not (self.missing | matches(texts, r"-?[\d.,]+")).all():
            for pattern, replacement in RESPELLINGS:
                texts = pc.replace_substring_regex(texts, pattern, replacement)
        self.texts = texts
        self.fits = {mark: matches(texts, pattern) for mark, pattern in NUMBER.items()}
        self.numeric = self.fits["."] | self.fits[","]
        self.infinite = matches(texts, INFINITE)

    def is_numbers(self) -> bool:
        """Mostly numbers, so that the rest are mistakes and not the column's nature."""
        numeric = (self.numeric | self.infinite)[self.codes].sum()
        return bool(2 * numeric >= (~self.missing)[self.codes].sum())

    def mark(self) -> DecimalMark | None:
        """The decimal mark that the cells prove, if any."""
        points = (self.fits["."] & ~self.fits[","])[self.codes].sum()
        commas = (self.fits[","] & ~self.fits["."])[self.codes].sum()
        return None if points == commas == 0 else "." if points >= commas else ","

    def words(self) -> Bools:
        """The rows that hold text without a digit."""
        return (~self.missing & matches(self.texts, r"\D+") & ~self.infinite)[self.codes]

    def holding(self, character: str) -> Bools:
        return (self.numeric & flags(pc.match_substring(self.texts, character)))[self.codes]

    def values(self, mark: DecimalMark) -> Floats:
        texts = pc.if_else(self.fits[mark], self.texts, None)
        texts = pc.replace_substring_regex(texts, GROUP + ("|," if mark == "." else r"|\."), "")
        numbers = pc.replace_substring(texts, ",", ".").cast(pa.float64())
        values: Floats = numbers.to_numpy(zero_copy_only=False)[self.codes]
        return values


class NumberReader:
    """Reads the columns of one table, keeping each column's decimal mark from piece to piece."""

    def __init__(self, options: ReadOptions, reread: Reread, usual: ReadOptions = DEFAULTS) -> None:
        """`usual` settles what the table leaves open."""
        self._stated, self._usual, self._reread = options.decimal, usual.decimal, reread
        self._missing = options.missing
        self._marks: dict[str, DecimalMark] = {}
        self._proven: dict[str, DecimalMark] | None = None
        self._verdicts: dict[str, bool] = {}
        self.notes: dict[str, None] = {}
        self.not_values: set[str] = set()  # times and ids, whose points and commas prove nothing

    @property
    def mark(self) -> DecimalMark | None:
        """The one decimal mark of all columns, if they have shown one."""
        marks = set(self._marks.values())
        return self._stated or (marks.pop() if len(marks) == 1 else None)

    def is_numbers(self, column: Column) -> bool:
        """A column with only empty cells so far counts as numbers, until it shows otherwise."""
        if column.is_numeric:
            self._verdicts[column.name] = True
        elif not column.is_text:
            return bool(pa.types.is_null(column.value_type))
        if column.name not in self._verdicts:
            column = self.without_missing(column)
            plain = _plain_numbers(column, ".") or _plain_numbers(column, ",")
            if plain is not None and not np.isnan(plain[0]).all():
                self._verdicts[column.name] = True
            elif (spelling := Spelling(column)).missing.all():
                return True
            else:
                self._verdicts[column.name] = spelling.is_numbers()
        return self._verdicts[column.name]

    def holds_numbers(self, name: str) -> bool:
        """Whether `is_numbers` has found that of the column."""
        return self._verdicts.get(name) is True

    def holds_words(self, name: str) -> bool:
        return self._verdicts.get(name) is False

    def read(self, column: Column, piece: Piece) -> Floats:
        """float64, NaN where not observed."""
        values: Floats
        column = self.without_missing(column)
        if column.is_text:
            values = self._read_text(column, piece)
        elif self.is_numbers(column):
            cells = column.decoded().cells
            if pa.types.is_decimal(cells.type):
                cells = cells.cast(pa.string())  # the direct cast does not round correctly
            if cells.type != pa.float64():
                cells = cells.cast(pa.float64(), safe=False)
            values = cells.to_numpy(zero_copy_only=False)
        else:
            index = column.first_filled()
            raise column.error(index, f"{column.show(index)} is not a number")
        column.refuse(np.isinf(values), "the value is infinite; leave it empty if not observed")
        return values

    def roughly(self, column: Column) -> Floats:
        """For judging what a column of numbers is: any mark will do, and a bad cell is a gap."""
        if not (column.is_text or column.is_numeric):
            return np.full(len(column.cells), np.nan)
        if column.is_numeric:
            values: Floats = column.decoded().cells.cast(pa.float64(), safe=False).to_numpy(False)
        elif plain := _plain_numbers(column, "."):
            values = plain[0]
        else:
            spelling = Spelling(column)
            values = spelling.values(self._stated or spelling.mark() or ".")
        return np.where(np.abs(values) < 1e100, values, np.nan)

    def without_missing(self, column: Column) -> Column:
        if not (self._missing and (column.is_text or column.is_numeric)):
            return column
        cells = column.decoded().cells
        return column.without(flags(pc.is_in(cells.cast(pa.string()), pa.array(self._missing))))

    def _read_text(self, column: Column, piece: Piece) -> Floats:
        mark = self._stated or self._marks.get(column.name)
        for tried in [mark] if mark else NUMBER:
            if plain := _plain_numbers(column, tried):
                values, texts = plain
                if mark:
                    return values
                position = pc.find_substring(texts, ".").fill_null(-1).to_numpy()
                decimals = pc.binary_length(texts).fill_null(0).to_numpy() - position - 1
                if (position < 0).all():
                    return values
                if (decimals[position >= 0] != 3).any() or (tried == "." and piece.decimal_points):
                    self._marks[column.name] = tried
                    return values
        spelling = Spelling(column)
        strange = ~(spelling.numeric | spelling.missing)
        if strange.any():
            words = spelling.texts.filter(pa.array(strange & ~spelling.infinite))
            cause = "{} is not a number"
            if len(words) < 6 and matches(words, r"[^\pN{}]+").all():
                fix = option("missing", listed(words.to_pylist()))
                cause += f". If that means no value, set {fix}"
                if matches(spelling.texts, "[01]")[spelling.numeric].all():
                    cause += (
                        f"; if these are categories, set {option('known_ahead', 'this column')}"
                    )
            column.refuse((strange & ~spelling.infinite)[spelling.codes], cause)
            return np.where(spelling.infinite[spelling.codes], np.inf, np.nan)
        mark = mark or spelling.mark() or self._settle(column, spelling, piece)
        if mark is not None:
            self._marks[column.name] = mark
        mark = mark or "."
        column.refuse(
            ~(spelling.fits[mark] | spelling.missing)[spelling.codes],
            f"{{}} is not a number when the decimal mark is {mark!r}",
        )
        return spelling.values(mark)

    def _settle(self, column: Column, spelling: Spelling, piece: Piece) -> DecimalMark | None:
        """The mark of a column that proves none itself: all its marks are as in 1,234."""
        commas, points = spelling.holding(","), spelling.holding(".")
        if not (commas.any() or points.any()):
            return None
        if not commas.any() and piece.decimal_points:
            return "."
        if self._proven is None:
            self._proven = self._proven_marks(self._reread())
        elsewhere = set(self._proven.values())
        if column.name in self._proven or len(elsewhere) == 1:
            return self._proven.get(column.name) or elsewhere.pop()
        if self._usual:
            return self._usual
        # Fixed decimals never stand beside bare whole numbers, as thousands do (987, 1.234).
        whole = spelling.numeric[spelling.codes] & ~points
        if not (whole.any() or elsewhere or _has_dotted_dates(piece)):
            self.notes[
                f"The point in numbers like {column.show(int(points.argmax()))} was read "
                f"as the decimal mark; {option('decimal')} changes that."
            ] = None
            return "."
        index = int((commas | points).argmax())
        raise column.error(
            index,
            f"{column.show(index)} is ambiguous: its mark may set off decimals or thousands. "
            f"Set {option('decimal', repr('.'), repr(','))}",
        )

    def _proven_marks(self, pieces: Iterable[Piece]) -> dict[str, DecimalMark]:
        proven: dict[str, DecimalMark] = {}
        for piece in pieces:
            for name, column in piece.columns.items():
                if column.is_text and name not in proven and name not in self.not_values:
                    spelling = Spelling(column)
                    if spelling.is_numbers() and (mark := spelling.mark()):
                        proven[name] = mark
            if proven:
                break
        return proven


def _is_missing(texts: pa.Array) -> pa.Array:
    return pc.is_in(pc.ascii_lower(texts), _missing_texts())


@cache
def _missing_texts() -> pa.Array:
    return pa.array(MISSING_WORDS)


def _plain_numbers(column: Column, mark: DecimalMark) -> tuple[Floats, pa.Array] | None:
    """The quick way, for numbers with nothing but a decimal mark; also their text, with points."""
    texts = column.cells
    if texts.type != pa.string():
        return None
    if (missing := _is_missing(texts)).true_count:
        texts = pc.if_else(missing, None, texts)
    if mark == ",":
        if pc.match_substring(texts, ".").true_count:
            return None
        texts = pc.replace_substring(texts, ",", ".")
    with suppress(ValueError):
        float(texts[0].as_py() or 0)  # Arrow is slow to fail on every cell
        return texts.cast(pa.float64()).to_numpy(zero_copy_only=False), texts
    return None


def _has_dotted_dates(piece: Piece) -> bool:
    """Those who write 31.01.2024 also write 1.234 for a thousand and more."""
    firsts = (column.cells.slice(0, 1) for column in piece.columns.values() if column.is_text)
    return any(matches(first, r"\d\d?\.\d\d?\.\d\d.*").any() for first in firsts)
