"""What a table changes in a stream: new series and names, and times that do not fit.

The preview, a write's receipt and `lagcast load` all say it from here.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from time import time_ns
from typing import Self

import numpy as np
from pydantic import BaseModel, Field

from lagcast.reading import Batch, Target
from lagcast.reading.apply import DEFAULT_LOCATION, DEFAULT_VARIABLE
from lagcast.reading.options import option
from lagcast.reading.table import listed
from lagcast.store.counting import series_in
from lagcast.store.spans import spans_of
from lagcast.tables import spell_time
from lagcast_client.frames import split_id
from lagcast_core.arrays import Ints
from lagcast_core.observations import Observations
from lagcast_core.window.rules import EVERY, Rules
from lagcast_core.window.source import MemorySource, RowSource
from lagcast_core.window.steps import DAY, Step
from lagcast_core.window.window import Window

MOST_NAMES = 20  # new names that are listed
MOST_CHOICES = 100  # of the stream's names that are offered for each
MOST_COMPARED = 2_000  # names among which a near match is sought
OTHER_STEP = 1.9  # times as long or as short as the stream's
GAP_STEPS = 10  # between a table and its stream, to be worth a warning
GAP_TIME = 4 * DAY  # which a long weekend is not
STEP_SERIES = 50  # of a table, from which its step is told


class NewName(BaseModel, defer_build=True):
    name: str
    of: str = Field(description="`variable`, `location`, `column`, or the name of an id column.")
    similar: str | None = Field(description="The stream's name that it probably stands for.")
    choices: list[str] = Field(description="The stream's names that `rename` could give it.")


class Changes(BaseModel, defer_build=True):
    related: bool = Field(description="Whether the table seems to be about the stream's locations.")
    new_series: int
    new_names: list[NewName]
    replaced: int = Field(default=0, description="Stored values that it would replace.")
    changed: int = Field(default=0, description="Those of them that would become different.")
    repeated: int = Field(default=0, description="Events that equal stored ones.")
    warnings: list[str] = Field(description="A step or dates that do not fit.")

    def notes(self) -> list[str]:
        """All of it in sentences."""
        notes = []
        if self.new_series:
            variables = [new.name for new in self.new_names if new.of == "variable"]
            ids = [new.name for new in self.new_names if new.of not in ("variable", "column")]
            kinds = {"variables": variables, "ids": ids}
            named = [f" New {kind}: {listed(names)}." for kind, names in kinds.items() if names]
            notes.append(f"New series: {self.new_series:,}.{''.join(named)}")
        notes += near_matches(self.new_names)
        if self.replaced:
            counts = f"{self.replaced:,}, of which {self.changed:,} become different"
            notes.append(f"Stored values that it replaces: {counts}.")
        if self.repeated:
            notes.append(f"Values that equal stored events, and count twice: {self.repeated:,}.")
        return notes + self.warnings


@dataclass(frozen=True)
class Outline:
    """The series of a table or of a stream, in far less room than its rows."""

    spans: Observations  # each series' first row, and then each one's last
    step: Step | None  # of its readings, if they keep to one

    @classmethod
    def of(cls, rows: Observations, target: Target) -> Self:
        some = rows.take(rows.location < STEP_SERIES)
        some = some.take(~some.matches(variables=target.known_ahead)).ordered()
        step = step_of(MemorySource(some), target) if _keeps_a_step(some) else None
        return cls(spans_of(rows).trimmed(), step)

    def __add__(self, later: Self) -> Self:
        spans = spans_of(Observations.concat([self.spans, later.spans]))
        return replace(self, spans=spans, step=self.step or later.step)

    def reading_times(self, target: Target) -> Ints:
        times: Ints = self.spans.time[~self.spans.matches(variables=target.known_ahead)]
        return times


def step_of(source: RowSource, target: Target) -> Step | None:
    """The step that the rows have, whichever the stream states. Events have none."""
    rules = Rules(timezone=target.timezone, known_ahead=tuple(target.known_ahead))
    if target.events or (extent := source.extent()) is None or extent[0] == extent[1]:
        return None
    return window.grid.step if (window := Window(rules, source)).ready else None


def compare(table: Outline, batch: Batch, stream: Outline, target: Target) -> Changes:
    """`batch` is the table's last, which says how it was read."""
    new = ~np.isin(series_in(table.spans), series_in(stream.spans))
    names = [*_new_names(table.spans, batch, stream.spans, target)]
    stand_ins = {DEFAULT_LOCATION, EVERY}
    shared = set(table.spans.locations).intersection(stream.spans.locations) - stand_ins
    alike = any(name.similar and name.of != "variable" for name in names)
    only_inputs = set(table.spans.variables).issubset(target.known_ahead)
    return Changes(
        related=bool(shared or alike or only_inputs or not new.all()),
        new_series=int(new.sum()),
        new_names=sorted(names, key=lambda name: name.similar is None)[:MOST_NAMES],
        warnings=misfits(table, batch, stream, target),
    )


def misfits(table: Outline, batch: Batch, stream: Outline, target: Target) -> list[str]:
    """Warnings about the table's step and dates."""
    ours, theirs, clock = (
        table.reading_times(target),
        stream.reading_times(target),
        table.spans.clock,
    )
    if not (len(ours) and len(theirs)):
        return []

    def spelled(time: int) -> str:
        return re.sub(r"T00:00:00.*", "", str(spell_time(time, clock, target.timezone)))

    warnings = []
    if table.step and stream.step and is_other_step(table.step.length, stream.step):
        warnings.append(f"Its step is {table.step}, but the stream's rows are {stream.step} apart.")
    gap = longest_gap(stream)
    if int(ours.min()) - int(theirs.max()) > gap:
        ends = (
            f"{spelled(ours.min())}, long after the stream's last reading, {spelled(theirs.max())}"
        )
        warnings.append(f"It begins on {ends}.")
    elif int(theirs.min()) - int(ours.max()) > gap:
        ends = f"{spelled(ours.max())}, long before the stream's first, {spelled(theirs.min())}"
        warnings.append(f"Its last reading is on {ends}.")
    if clock == "utc" and ours.max() > max(time_ns(), theirs.max()) + gap:
        warnings.append(f"Its readings reach into the future, up to {spelled(ours.max())}.")
    if warnings and batch.date_order_assumed and batch.schema:
        order = batch.schema.date_order
        fix = option("date_order", "mdy" if order == "dmy" else "dmy")
        first = "day" if order == "dmy" else "month" if order == "mdy" else "year"
        warnings.append(
            f"Its dates were read {first} first, as before. If they are not, set {fix}."
        )
    return warnings


def is_other_step(length: float, step: Step) -> bool:
    return not 1 / OTHER_STEP < length / step.length < OTHER_STEP


def longest_gap(stream: Outline) -> int:
    """That is not worth a warning."""
    steps = GAP_STEPS * (stream.step.length if stream.step else 1)
    return max(steps, GAP_TIME if stream.spans.clock == "utc" else 0)


def new_names(
    ours: Collection[str], theirs: Collection[str], of: str, *, columns: bool = False
) -> list[NewName]:
    """Of `columns`, one that is new while just one is missing is probably the same."""
    if not (new := sorted(set(ours).difference(theirs))):
        return []
    absent = sorted(set(theirs).difference(ours))
    by_letters = {_letters(name): name for name in theirs}
    rivals = {_letters(name): name for name in absent} if len(absent) <= MOST_COMPARED else {}
    # Names that match but for case, accents and signs come first, however many others there are.
    new.sort(key=lambda name: _letters(name) not in by_letters)
    found = []
    for name in new[:MOST_NAMES]:
        similar = by_letters.get(_letters(name)) or _misspelt(name, rivals)
        if columns and len(new) == len(absent) == 1:
            similar = absent[0]
        choices = [*dict.fromkeys([similar, *absent] if similar else absent)][:MOST_CHOICES]
        found.append(NewName(name=name, of=of, similar=similar, choices=choices))
    return found


def near_matches(names: Iterable[NewName]) -> list[str]:
    return [
        f"The stream has no {new.of} {new.name!r}. If it is {new.similar!r}, set "
        f"{option('rename', repr(f'{new.name}={new.similar}'))}."
        for new in names
        if new.similar
    ]


def _new_names(
    table: Observations, batch: Batch, stream: Observations, target: Target
) -> Iterator[NewName]:
    schema = batch.schema
    keys = schema.location_column if schema else []
    known_keys = [known.location_column for known in target.schemas if known.location_column]
    if keys and known_keys and keys not in known_keys and keys != ["location"]:
        # Other id columns give other ids, which it would not help to list.
        if set(table.locations).isdisjoint(stream.locations):
            if renamed := new_names(keys, max(known_keys, key=len), "column", columns=True):
                yield from renamed
                return
    ours, theirs = (set(rows.locations) - {EVERY} for rows in (table, stream))
    if len(keys) > 1:
        for at, key in enumerate(keys):
            yield from new_names(_parts(ours, keys, at), _parts(theirs, keys, at), key)
    else:
        by_column = schema is not None and not keys and not ours.isdisjoint(schema.values)
        yield from new_names(ours - {DEFAULT_LOCATION}, theirs, "location", columns=by_column)
    # A stream that lists its columns of values leaves out one that has another name.
    expected = {name for known in target.schemas for name in known.columns}
    unread = set(batch.unused_columns) - expected if schema and schema.value_column else set()
    planned = set(target.known_ahead)
    variables = {*table.variables, *unread} - (planned - {*stream.variables})
    by_column = schema is not None and bool(schema.values)
    for new in new_names(variables, stream.variables, "variable", columns=by_column):
        if new.name not in unread and new.name != DEFAULT_VARIABLE:
            yield new
        elif new.similar:
            yield new.model_copy(update={"of": "column"}) if new.name in unread else new


def _parts(locations: Iterable[str], keys: Sequence[str], at: int) -> set[str]:
    """What one of several id columns holds."""
    return {parts[at] for parts in map(split_id, locations) if len(parts) == len(keys)} - {""}


def _letters(name: str) -> str:
    """Without case, accents, signs and the zeros that a spreadsheet drops."""
    letters = re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", name.casefold()))
    return re.sub(r"(?<!\d)0+(?=\d)", "", letters) or name


def _misspelt(name: str, rivals: dict[str, str]) -> str | None:
    """Shop 11 is not a misspelling of shop 12, nor shop A of shop B."""
    letters = _letters(name)
    for close in get_close_matches(letters, rivals, 3, 0.8):
        numbered = re.findall(r"\d+", close) != re.findall(r"\d+", letters)
        if not (numbered or close[:-1] == letters[:-1]):
            return rivals[close]
    return None


def _keeps_a_step(rows: Observations) -> bool:
    """Whether most gaps within the series of these ordered rows are alike."""
    order = np.argsort(rows.series, kind="stable")
    gaps = np.diff(rows.time[order].astype(float))[np.diff(rows.series[order]) == 0]
    if len(np.unique(rows.time)) < 3 or not len(gaps):
        return False
    return bool(np.mean(np.abs(gaps / np.median(gaps) - 1) < 0.15) > 0.6)
