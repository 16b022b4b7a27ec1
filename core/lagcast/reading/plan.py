"""Settling from a table's first piece how it is read, and refusing what would be misread."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from lagcast.reading import names as usual
from lagcast.reading.batch import Labels
from lagcast.reading.layout import find_layout, holds_dates, input_columns, value_columns
from lagcast.reading.memory import Layouts, Remembered, recall
from lagcast.reading.names import Names
from lagcast.reading.numbers import NumberReader
from lagcast.reading.options import ReadOptions, option
from lagcast.reading.series import ENOUGH, Sample
from lagcast.reading.survey import Survey
from lagcast.reading.table import Column, Piece, Reread, as_text, listed
from lagcast.reading.times.reader import TimeReader, Times
from lagcast.reading.unpivot import HEADER
from lagcast.settings import Settings
from lagcast_core.arrays import Bools, Ints
from lagcast_core.errors import InputError
from lagcast_core.window.collisions import ProbablyEvents

IF_EVENTS = f"If each row is an event, such as a trip or a sale, set {option('kind', 'events')}"
NOTHING_KNOWN = Remembered()


@dataclass(frozen=True)
class Target:
    """What reading must know of the stream that a table is for."""

    timezone: str = "UTC"
    events: bool | None = False  # None: nobody has said, so what looks like a log is refused
    known_ahead: Collection[str] = ()
    layouts: Layouts = ()
    labels: Labels = field(default_factory=dict)

    @classmethod
    def of(
        cls, settings: Settings, layouts: Layouts = (), labels: Labels | None = None
    ) -> "Target":
        events = settings.events if settings.kind else None
        return cls(settings.zone, events, settings.inputs, layouts, labels or {})


class Plan:
    """Stated options come first, then what the stream remembers, then names, then values."""

    def __init__(
        self, first: Piece, has_more: bool, reread: Reread, options: ReadOptions, target: Target
    ) -> None:
        events, inputs, columns = bool(target.events), target.known_ahead, Names(first.columns)
        remembered = recall(target.layouts, columns)
        known = remembered or NOTHING_KNOWN
        if remembered:
            options = known.fill(options, columns, inputs)
            known = known.model_copy(update={"unused": [*{*known.unused} - {*inputs}]})
        self.numbers = NumberReader(options, reread, known)
        layout = find_layout(first, options, known, self.numbers, events, inputs)
        survey = Survey(first, layout, options, self.numbers, events, inputs, not remembered)
        if surveyed := target.layouts is not None:
            survey.find_time()
        parts = survey.layout.time
        new_reader = partial(TimeReader, survey.options, target.timezone, reread, known)
        self._times = new_reader()
        self._first_times: Times | None = _read_times(self._times, first, parts)
        time = self._first_times.instants
        if surveyed:
            reader = new_reader()
            whole = ((piece, _read_times(reader, piece, parts).instants) for piece in reread())
            survey.find_series(time, whole if has_more else None)
        self.layout, self.options = survey.layout, survey.options
        self.left_out_numbers = bool(survey.dropped - {*survey.layout.ids})

        values = value_columns(first, self.layout, self.options, self.numbers, events)
        values += input_columns(first, self.layout, self.options, inputs)
        used = {*self.layout.keys, *values, *columns.present(options.ignore_column)}
        unused = [column for name, column in first.columns.items() if name not in used]
        self.notes: list[str] = []
        if HEADER in parts and not remembered and (others := [n for n in parts if n != HEADER]):
            fix = option("time_column", listed(others))
            self.notes.append(f"The column names were read as times. If they are not, set {fix}.")
        if not options.time_column:
            self._check_other_times(first, unused)
        if not events:
            self._check_values(values, unused)
            self._check_unused(first, time, unused, known)
        if surveyed and target.events is None and not options.count_rows and survey.is_log(time):
            raise ProbablyEvents(
                f"the rows come at irregular times, as in a log. {IF_EVENTS}; if each is a "
                "measurement, set it to readings",
                field="kind",
            )
        self._found = self._findings(first, unused, time)
        if surveyed:
            settled = remembered or self._found
            ignored = self.layout.ignored | set(self._found.unused)
            described = bool(settled.unused or settled.ignore_column)
            self.layout = replace(self.layout, ignored=ignored, described=described)

    def times(self, piece: Piece) -> Times:
        """Of each piece in turn, from the first."""
        times, self._first_times = self._first_times, None
        return times or _read_times(self._times, piece, self.layout.time)

    def zone(self) -> str | None:
        return self._times.zone()

    def remembered(self) -> Remembered:
        """With what the pieces so far have settled."""
        settled = {"date_order": self._times.text.order, "decimal": self.numbers.mark}
        return self._found.model_copy(update=settled)

    def _check_other_times(self, piece: Piece, unused: list[Column]) -> None:
        time = piece.columns[self.layout.time[0]]
        twin = piece.columns.get(f"{time.name} (2)")
        if twin and not twin.cells.equals(time.cells):
            raise InputError(
                "it stands twice, with different times, as if two tables were side by side. Read "
                f"each with its {option('time_column')} and {option('value_column')}; the second "
                f"is {twin.name!r}",
                field=time.name,
            )
        if usual.plain(time.name) not in usual.TIME and any(map(holds_dates, unused)):
            self.notes.append(f"The time is {time.name!r}; {option('time_column')} changes that.")

    def _check_values(self, values: list[str], unused: list[Column]) -> None:
        if values or self.options.count_rows:
            return
        if len(unused) == 1 and unused[0].name not in self.layout.ignored:
            index = unused[0].first_filled()
            cause = f"{unused[0].show(index)} is not a number, and no other column holds values"
            raise unused[0].error(index, f"{cause}. {IF_EVENTS}")
        others = f" among {listed([column.name for column in unused])}" if unused else ""
        fix = f"; if a column holds the values, set {option('value_column')}" * bool(unused)
        cause = f"no column of quantities was found{others}. {IF_EVENTS}{fix}"
        raise ProbablyEvents(cause, field="value")

    def _check_unused(
        self, piece: Piece, time: Ints, unused: list[Column], known: Remembered
    ) -> None:
        """Refuse rows that differ only in unused columns, and so would replace each other."""
        ids, texts = self.layout.ids, [column.name for column in unused if column.is_text]

        def refusal(cause: str, more: list[str]) -> InputError:
            location = listed([*self.layout.location, *more])
            return ProbablyEvents(
                f"{cause}. {IF_EVENTS}. To keep them apart, set {option('location_column')} to "
                f"{location}; to keep the last, set {option('ignore_column')} to {listed(more)}",
                field=more[0],
            )

        def is_as_before(name: str) -> Bools:
            cells, codes = piece.columns[name].distinct()
            return np.isin([*map(as_text, cells.to_pylist())], ["", known.labels[name]])[codes]

        # As when each branch has a file of its own.
        for name in (c.name for c in unused if c.name in known.labels and c.is_label):
            same = [is_as_before(key) for key in ids if key in known.labels]
            within = (known.span[0] <= time) & (time <= known.span[1])
            if np.all([~is_as_before(name), within, *same], axis=0).any():
                cause = f"these rows could replace the stream's rows of {known.labels[name]!r}"
                raise refusal(cause, [name])
        if texts:
            labels = {name: piece.columns[name].hashes() for name in (*ids, *texts)}
            sample = Sample(time, labels)
            if 4 * (distinct := sample.count(ids, by_time=True)) <= 3 * len(sample):
                more = sample.separating(ids, sorted(texts, key=lambda n: sample.count([n])))
                if sample.count([*ids, *more], by_time=True) >= 1.3 * distinct:
                    raise refusal("many rows differ only in unused columns", more)

    def _findings(self, piece: Piece, unused: list[Column], time: Ints) -> Remembered:
        layout = self.layout
        ids, labels = [piece.columns[name] for name in layout.ids], {}
        if len(time) < ENOUGH:
            # Words in a few rows may yet turn out to be gaps among numbers, or ids.
            unused = [
                column
                for column in unused
                if not column.is_text
                or column.name in layout.ignored
                or usual.ROW_COUNTER.fullmatch(column.name)
            ]
        elif unused and not any(column.varies() for column in ids):
            labels = {
                column.name: column.first_text()
                for column in (*ids, *unused)
                if column.is_label
                and usual.FLAG_WORDS.isdisjoint(usual.words(column.name))
                and not (column.varies() or holds_dates(column))
            }
        found = {
            "time_column": layout.time,
            "location_column": layout.location,
            "variable_column": layout.variable,
            "unused": [column.name for column in unused],
            "encoding": self.options.encoding or piece.encoding,
            "labels": labels,
            "span": (int(time.min()), int(time.max())) if labels else NOTHING_KNOWN.span,
        }
        return NOTHING_KNOWN.model_copy(update=vars(self.options) | found)


def _read_times(reader: TimeReader, piece: Piece, names: list[str]) -> Times:
    columns = piece.with_columns(names).columns
    return reader.read([columns[name] for name in names])
