"""The parsers of one table's cells, which keep what they learn from one piece to the next."""

from collections.abc import Iterable

from lagcast.reading.categories import InputReader
from lagcast.reading.numbers import NumberReader
from lagcast.reading.options import ReadOptions
from lagcast.reading.renaming import new_names
from lagcast.reading.schema import Schema, Target
from lagcast.reading.table import Piece, Reread
from lagcast.reading.times.reader import TimeReader, Times
from lagcast.reading.times.repeated_hour import RepeatedHours


class Parser:
    """`known` is the stream's schema for such tables. It settles what the cells leave open."""

    def __init__(self, reread: Reread, options: ReadOptions, known: Schema, target: Target) -> None:
        self.reread, self.known, self.target = reread, known, target
        self.numbers = NumberReader(options, reread, known)
        self.inputs = InputReader(self.numbers, target.labels)
        self.repeated_hours = RepeatedHours(target.timezone, bool(target.events))
        self.new_ids = new_names(options, target)
        self.time_reader: TimeReader | None = None
        self._notes: dict[str, str] = {}
        self._last: tuple[Piece, Times] | None = None

    def times(self, piece: Piece, options: ReadOptions) -> Times:
        """Of each piece in turn. Asking twice for the same piece costs nothing."""
        if self._last is None or self._last[0] is not piece:
            self.time_reader = self.time_reader or self.new_time_reader(options)
            self._last = piece, self.time_reader.read_piece(piece)
        return self._last[1]

    def new_time_reader(self, options: ReadOptions) -> TimeReader:
        return TimeReader(options, self.target.timezone, self.reread, self.known)

    def note(self, text: str, topic: str | None = None) -> None:
        """Of the notes on one topic only the first is kept."""
        self._notes.setdefault(topic or text, text)

    @property
    def notes(self) -> Iterable[str]:
        return *self._notes.values(), *self.numbers.notes
