"""From the pieces of one table to observations."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice

import numpy as np

from lagcast.reading import names as usual
from lagcast.reading.batch import Attributes, Batch, Role
from lagcast.reading.ids import Ids, combine, id_fault, lookalikes, read_ids
from lagcast.reading.layout import find_layout, holds_dates, only_describe_events, value_columns
from lagcast.reading.memory import Layouts, Remembered, recall
from lagcast.reading.names import Names
from lagcast.reading.numbers import NumberReader, Spelling
from lagcast.reading.options import ReadOptions, option
from lagcast.reading.places import read_coordinates
from lagcast.reading.series import ENOUGH, Sample
from lagcast.reading.survey import Survey
from lagcast.reading.table import Column, Piece, Reread, as_text, listed, shown
from lagcast.reading.times.reader import TimeReader, Times
from lagcast.reading.times.repeated_hour import RepeatedHours
from lagcast.reading.unpivot import HEADER, VALUE, Unpivot, find_unpivot
from lagcast.settings import Settings
from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.errors import InputError
from lagcast_core.observations import Observations
from lagcast_core.window.collisions import ProbablyEvents
from lagcast_core.window.rules import EVERY

DEFAULT_LOCATION = "all"
DEFAULT_VARIABLE = "value"
IF_EVENTS = f"If each row is an event, such as a trip or a sale, set {option('kind', 'events')}"
NOTHING_KNOWN = Remembered()


@dataclass(frozen=True)
class Target:
    """What reading must know of the stream that a table is for."""

    timezone: str = "UTC"
    events: bool | None = False  # None: nobody has said, so what looks like a log is refused
    known_ahead: Collection[str] = ()
    layouts: Layouts = ()

    @classmethod
    def of(cls, settings: Settings, layouts: Layouts = ()) -> "Target":
        return cls(
            settings.zone, settings.events if settings.kind else None, settings.inputs, layouts
        )


def convert(
    pieces: Iterator[Piece], reread: Reread, options: ReadOptions, target: Target
) -> Iterator[Batch]:
    again: Reread = partial(_filled, reread)
    first, has_more, pieces = _peek(piece for piece in pieces if len(piece.rows))
    unpivot = None
    if first and target.layouts is not None:
        known = recall(target.layouts, Names([*first.columns, HEADER])) or NOTHING_KNOWN
        time = options.time_column or known.time_column
        unpivot = find_unpivot(first, options, time, 1 if HEADER in time else 2)
    if unpivot:
        first, has_more, pieces = _peek(unpivot.pieces(pieces))
        again = partial(_unpivoted, unpivot, again)
        stated = {"time_column": unpivot.time_column, "value_column": [VALUE]}
        options = options.model_copy(update=stated)
    if first is None:
        return iter(())
    return Converter(first, has_more, again, options, target, unpivot).batches(pieces)


def _peek(pieces: Iterator[Piece]) -> tuple[Piece | None, bool, Iterator[Piece]]:
    """The first piece, whether there are more, and all of them still."""
    start = list(islice(pieces, 2))
    return start[0] if start else None, len(start) > 1, chain(iter(start), pieces)


def _filled(reread: Reread) -> Iterator[Piece]:
    return (piece for piece in reread() if len(piece.rows))


def _unpivoted(unpivot: Unpivot, reread: Reread) -> Iterator[Piece]:
    return unpivot.pieces(reread())


class Converter:
    """Settles from its first piece how a table is read, and keeps to that for the others."""

    def __init__(
        self,
        first: Piece,
        has_more: bool,
        reread: Reread,
        options: ReadOptions,
        target: Target,
        unpivot: Unpivot | None,
    ) -> None:
        events, inputs, columns = bool(target.events), target.known_ahead, Names(first.columns)
        self._events, self._known_ahead, self._unpivot = events, inputs, unpivot
        self._repeated = RepeatedHours(target.timezone, events)
        self._notes: dict[str, None] = {}
        self._lookalikes: dict[str, str] = {}
        self._roles: dict[str, Role] = {}

        remembered = recall(target.layouts, columns)
        known = remembered or NOTHING_KNOWN
        if remembered:
            options = known.fill(options, columns, inputs)
            known = known.model_copy(update={"unused": [*{*known.unused} - {*inputs}]})
        self._numbers = NumberReader(options, reread, known)
        layout = find_layout(first, options, known, self._numbers, events)
        survey = Survey(first, layout, options, self._numbers, events, inputs, not remembered)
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
        self._layout, self._options = survey.layout, survey.options
        self._dropped = bool(survey.dropped - {*survey.layout.ids})

        values = value_columns(first, self._layout, self._options, self._numbers, events)
        used = {*self._layout.keys, *values, *columns.present(options.ignore_column)}
        unused = [column for name, column in first.columns.items() if name not in used]
        if unpivot and not remembered and (others := [name for name in parts if name != HEADER]):
            example, fix = next(iter(unpivot.times)), option("time_column", listed(others))
            self._notes[f"Names like {example!r} were read as times. If not, set {fix}."] = None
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
            ignored = self._layout.ignored | set(self._found.unused)
            described = bool(settled.unused or settled.ignore_column)
            self._layout = replace(self._layout, ignored=ignored, described=described)

    def batches(self, pieces: Iterator[Piece]) -> Iterator[Batch]:
        yield from map(self._convert, pieces)
        if (held := self._repeated.release()) is not None:
            yield self._batch(held, {})

    def _check_other_times(self, piece: Piece, unused: list[Column]) -> None:
        time = piece.columns[self._layout.time[0]]
        twin = piece.columns.get(f"{time.name} (2)")
        if twin and not twin.cells.equals(time.cells):
            raise InputError(
                "it stands twice, with different times, as if two tables were side by side. Read "
                f"each with its {option('time_column')} and {option('value_column')}; the second "
                f"is {twin.name!r}",
                field=time.name,
            )
        if usual.plain(time.name) not in usual.TIME and any(map(holds_dates, unused)):
            self._notes[f"The time is {time.name!r}; {option('time_column')} changes that."] = None

    def _check_values(self, values: list[str], unused: list[Column]) -> None:
        if values or self._options.count_rows:
            return
        if len(unused) == 1 and unused[0].name not in self._layout.ignored:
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
        ids, texts = self._layout.ids, [column.name for column in unused if column.is_text]

        def refusal(cause: str, more: list[str]) -> InputError:
            location = listed([*self._layout.location, *more])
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
            if np.all([~is_as_before(name), time <= known.until, *same], axis=0).any():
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
        layout = self._layout
        # A word in a row or two may yet turn out to be a gap among numbers, or an id.
        ids = [piece.columns[name] for name in layout.ids]
        fixed = [c for c in (unused and unused + ids) if c.is_label and not c.varies()]
        unclear = {c.name for c in unused if c.is_text and len(time) < ENOUGH} - layout.ignored
        unclear -= {name for name in unclear if usual.ROW_COUNTER.fullmatch(name)}
        labels = {
            column.name: column.first_text()
            for column in fixed
            if len(time) >= ENOUGH
            and usual.FLAG_WORDS.isdisjoint(usual.words(column.name))
            and not holds_dates(column)
        }
        found = {
            "time_column": layout.time,
            "location_column": layout.location,
            "variable_column": layout.variable,
            "unused": [column.name for column in unused if column.name not in unclear],
            "labels": labels,
            "until": int(time.max()),
        }
        return NOTHING_KNOWN.model_copy(update=vars(self._options) | found)

    def _batch(self, observations: Observations, attributes: Attributes) -> Batch:
        roles, found = self._roles, self._found
        settled = {"date_order": self._times.text.order, "decimal": self._numbers.mark}
        if self._unpivot:
            roles = {name: role for name, role in roles.items() if name != VALUE}
            roles |= dict.fromkeys(self._unpivot.times, "value")
            found = found.model_copy(update={"value_column": []})
        unused = tuple(name for name, role in roles.items() if role == "unused")
        notes = (*self._notes, *self._numbers.notes, *self._lookalikes.values())
        if unused:
            fix = f" If numbers among them are quantities, set {option('value_column')}."
            notes = (f"These columns were not used: {listed(unused)}.{fix * self._dropped}", *notes)
        layout = found.model_copy(update=settled)
        return Batch(observations, unused, notes, attributes, self._times.zone(), layout, roles)

    def _note_roles(self, piece: Piece, values: list[str]) -> None:
        layout = self._layout
        parts: dict[Role, Iterable[str]] = {
            "unused": piece.columns,
            "value": values,
            "known_ahead": (name for name in values if name in self._known_ahead),
            "coordinate": layout.keys,
            "variable": layout.ids,
            "location": layout.location,
            "time": layout.time,
        }
        # Each part takes its columns from those above it.
        self._roles = self._roles | {name: role for role in parts for name in parts[role]}

    def _convert(self, piece: Piece) -> Batch:
        layout = self._layout
        self._notes.update(dict.fromkeys(piece.notes))
        self._numbers.not_values.update(layout.time, layout.location, layout.ignored)
        piece = piece.with_columns(layout.keys)
        times = self._first_times or _read_times(self._times, piece, layout.time)
        self._first_times = None
        location, attributes = self._locations(piece)
        variable = None
        if layout.variable is not None:
            column = piece.columns[layout.variable]
            variable = read_ids(column, tidy=piece.saved_by_hand, default=DEFAULT_VARIABLE)

        names = value_columns(piece, layout, self._options, self._numbers, self._events)
        self._note_roles(piece, names)
        labels, matrix = self._values(piece, names)

        cells = np.flatnonzero(~np.isnan(matrix))
        rows = cells // len(labels)  # much quicker than divmod
        columns = cells - rows * len(labels)
        if location is None:
            named, labels = self._series_of_columns(names, labels, variable is not None)
            location = Ids.of(named, np.arange(len(named))).take(columns)
        else:
            location = location.take(rows)
        if variable is None:
            variable = Ids.of(labels, np.arange(len(labels))).take(columns)
        else:
            variable = variable.take(rows)
        for kind, ids in ("locations", location), ("variables", variable):
            if pair := lookalikes(ids.names):
                note = f"The {kind} {pair[0]!a} and {pair[1]!a} look alike, but are kept apart."
                self._lookalikes.setdefault(kind, note)
        observations = Observations(
            times.clock,
            times.instants[rows],
            location.codes,
            variable.codes,
            matrix.ravel()[cells],
            location.names,
            variable.names,
        )
        return self._batch(self._repeated.hold(observations, times, rows), attributes)

    def _series_of_columns(
        self, names: list[str], labels: list[str], long: bool
    ) -> tuple[list[str], list[str]]:
        """In a table without locations, the location and the variable of each value column."""
        own = [label for label in labels if label not in self._known_ahead]
        one_series = own == [DEFAULT_VARIABLE] or (long and len(labels) == 1)
        series = [
            (EVERY, label)
            if label in self._known_ahead
            else (DEFAULT_LOCATION if one_series else name, DEFAULT_VARIABLE)
            for name, label in zip([*names, DEFAULT_LOCATION], labels, strict=False)
        ]
        return [location for location, _ in series], [variable for _, variable in series]

    def _locations(self, piece: Piece) -> tuple[Ids | None, Attributes]:
        layout = self._layout
        if not layout.location:
            return None, {}
        columns = [piece.columns[name] for name in layout.location]
        # A country may have no province, but a sale has a shop.
        required = (
            usual.location_columns(Names(layout.location)) if columns[1:] else layout.location
        )
        parts = [
            read_ids(c, tidy=piece.saved_by_hand, default=None if c.name in required else "")
            for c in columns
        ]
        location = parts[0] if len(parts) == 1 else combine(parts)
        if len(parts) == 1 and not layout.coordinates:
            return location, {}
        attributes: Attributes = {}
        first_rows = location.first_rows()
        for name, row in zip(location.names, first_rows, strict=True):
            if fault := id_fault(name if name.strip("/") else ""):
                raise columns[0].error(row, fault)
            attributes[name] = {
                column.name: part.names[part.codes[row]]
                for column, part in zip(columns, parts, strict=True)
                if len(parts) > 1 and column.name not in layout.coordinates
            }
        if layout.coordinates:
            points = read_coordinates(piece, layout.coordinates, self._numbers)
            for name, row in zip(location.names, first_rows, strict=True):
                attributes[name] |= points(row)
        return location, attributes

    def _values(self, piece: Piece, names: list[str]) -> tuple[list[str], Floats]:
        """A label and a column of values for each value column."""
        layout = self._layout
        default = None if layout.value in self._known_ahead else layout.value
        labels = [DEFAULT_VARIABLE if name == default else name for name in names]
        for label in labels:
            if fault := id_fault(label):
                raise InputError(f"the column {shown(label)} cannot name a series: {fault}")
        columns = [self._read_numbers(piece.columns[name], piece) for name in names]
        if layout.variable is not None and layout.location and len(names) > 1:
            raise InputError(
                f"with a {layout.variable!r} column one column holds the values, but "
                f"{listed(names)} all could. Set {option('value_column')}"
            )
        if self._events or self._options.count_rows:
            valueless = ~self._only_inputs(names, columns, len(piece.rows))
            if not only_describe_events(names, layout, self._options):
                for values in columns:
                    valueless &= np.isnan(values)
            if valueless.any():
                if DEFAULT_VARIABLE not in labels and not (layout.variable and len(labels) == 1):
                    labels.append(DEFAULT_VARIABLE)
                    columns.append(np.full(len(valueless), np.nan))
                count = labels.index(DEFAULT_VARIABLE) if len(labels) > 1 else 0
                columns[count] = np.where(valueless, 1.0, columns[count])
        if not columns:
            return [DEFAULT_VARIABLE], np.full((len(piece.rows), 1), np.nan)
        return labels, np.stack(columns, axis=1)

    def _read_numbers(self, column: Column, piece: Piece) -> Floats:
        """Where all kinds of series share one column, those of words (on, off) are left out."""
        try:
            return self._numbers.read(column, piece)
        except InputError:
            if not (column.is_text and usual.plain(column.name) in usual.READING):
                raise
            ids, spelling = self._layout.ids, Spelling(column)
            labels = {name: piece.columns[name].hashes() for name in ids}
            series = Sample(piece.rows, labels).groups(ids)
            numbers = np.bincount(series, spelling.numeric[spelling.codes])
            wordy = ((numbers == 0) & (np.bincount(series, spelling.words()) > 1))[series]
            if not (wordy.any() and numbers.any()):
                raise
        example = column.show(int((wordy & spelling.words()).argmax()))
        self._notes[f"Series of words, such as {example}, were left out."] = None
        return self._numbers.read(column.without(wordy), piece)

    def _only_inputs(self, names: list[str], columns: list[Floats], count: int) -> Bools:
        """The rows that give a value known ahead and no other, and so are not events."""
        inputs, others = np.zeros(count, bool), np.zeros(count, bool)
        for name, values in zip(names, columns, strict=True):
            given = inputs if name in self._known_ahead else others
            given |= ~np.isnan(values)
        return inputs & ~others


def _read_times(reader: TimeReader, piece: Piece, names: list[str]) -> Times:
    columns = piece.with_columns(names).columns
    return reader.read([columns[name] for name in names])
