"""Overrides: what one may say, and what it does to an edition's rows."""

import hashlib
import time
import uuid
from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from msgspec.structs import replace
from pydantic import BeforeValidator, ConfigDict, Field, FiniteFloat, model_validator

from lagcast import limits
from lagcast.answers.plans import follows_readings, label_from, observed_before, span_of
from lagcast.answers.queries import DatesQuery, SeriesQuery
from lagcast.answers.records import Records
from lagcast.answers.rows import ForecastRows
from lagcast.plans.editions import Edition, Operation, Override
from lagcast_core.arrays import Floats, Ints
from lagcast_core.errors import InputError, NotFound
from lagcast_core.observations import positions

_OPERATIONS: tuple[Operation, ...] = "factor", "add", "value"
_ROUNDING = 1e-9


def _several(given: Any) -> Any:
    """One value stands for a list of one, and `{"region": "north"}` for `region:north`."""
    if given in ([], {}) or (isinstance(given, dict) and [] in given.values()):
        raise ValueError("it is empty; leave it out to select all")
    if isinstance(given, dict):
        return [f"{name}:{value}" for name, values in given.items() for value in _several(values)]
    return [] if given is None else given if isinstance(given, list) else [given]


_Ids = Annotated[
    list[Annotated[str, Field(max_length=2 * limits.MAX_ID_LENGTH + 1)]], BeforeValidator(_several)
]
_Number = Annotated[FiniteFloat, Field(strict=True)]


class OverrideRequest(DatesQuery):
    """Give one of `factor`, `add` and `value`. By default it is for all of the newest edition."""

    model_config = ConfigDict(extra="forbid")  # an ignored filter would change too much

    location: _Ids = Field(default=[], description="One or several. Default: all.")
    variable: _Ids = Field(default=[], description="Likewise.")
    where: _Ids = Field(default=[], description="`region:north` selects locations by attribute.")
    factor: _Number | None = Field(default=None, ge=0, description="1.1 is 10% more.")
    add: _Number | None = Field(default=None, description="An amount to add to their sum.")
    value: _Number | None = Field(default=None, description="What their sum is to be.")
    note: str | None = Field(default=None, max_length=limits.MAX_NOTE_LENGTH)

    @model_validator(mode="after")
    def _one_operation(self) -> Self:
        if sum(getattr(self, name) is not None for name in _OPERATIONS) != 1:
            raise ValueError("give one of factor, add and value")
        return self

    def for_edition(self, records: Records, edition: Edition, key: str | None) -> Override:
        """Its id follows from the idempotency `key`, so that a retry finds what it made."""
        grid = records.view.grid
        start, stop = self.times(grid.clock, grid.timezone)
        operation = next(name for name in _OPERATIONS if getattr(self, name) is not None)
        return Override(
            _id(key or uuid.uuid4().hex),
            tuple(dict.fromkeys(self.location)),
            tuple(dict.fromkeys(self.where)),
            tuple(dict.fromkeys(self.variable)),
            edition.first if start is None else label_from(grid, start),
            label_from(grid, edition.until + 1 if stop is None else stop),
            operation,
            getattr(self, operation),
            self.note or "",
            time.time(),
        )


def _id(seed: str) -> str:
    return hashlib.blake2b(seed.encode(), digest_size=6).hexdigest()


class Overriding:
    """An edition's rows, to which overrides are applied one after another.

    Each turns a value x into a x + b, and so do all together: the columns `scale` and `shift`.
    """

    def __init__(self, records: Records, edition: Edition, rows: ForecastRows) -> None:
        self._records, self._edition = records, edition
        self._rows = rows.with_columns({"row": np.arange(len(rows))})
        self._scale = np.nan_to_num(rows["scale"], nan=1.0)
        self._shift = np.nan_to_num(rows["shift"], nan=0.0)
        self._original = rows

    @classmethod
    def afresh(cls, records: Records, edition: Edition, rows: ForecastRows) -> Self:
        """Without the overrides that the rows have had."""
        return cls(records, edition, rows.only(rows.columns.keys() - {"scale", "shift"}))

    @property
    def rows(self) -> ForecastRows:
        if (self._scale == 1).all() and not self._shift.any():
            return self._original.only(self._original.columns.keys() - {"scale", "shift"})
        return self._original.with_columns({"scale": self._scale, "shift": self._shift})

    def values(self, rows: Ints | slice = slice(None)) -> Floats:
        return np.asarray(self._scale[rows] * self._rows["mean"][rows] + self._shift[rows])

    def apply(self, override: Override) -> Override:
        """With its `change`. One that does not fit is refused, and changes nothing."""
        chosen = self._chosen(override)
        before, (low, high) = self.values(at := chosen["row"]), self._bounds(chosen)
        with np.errstate(over="ignore", invalid="ignore"):
            scale, shift = self._scale_and_shift(override, chosen, before)
            after = scale * before + shift
            slack = _ROUNDING * np.abs(before)
            if not np.isfinite(after.sum()):
                raise InputError("that is too large a number", field=override.operation)
        outside = (after < np.fmin(low, before) - slack) | (after > np.fmax(high, before) + slack)
        for row in np.flatnonzero(outside)[:1]:
            variable = chosen.ids.variables[chosen.ids.variable[chosen.series[row]]]
            limit = f"below {low[row]:g}" if after[row] < low[row] else f"above {high[row]:g}"
            cause = f"that would take {variable!r} {limit}; the sum is now {before.sum():,.6g}"
            raise InputError(cause, field=override.operation)
        self._scale[at] *= scale
        self._shift[at] = scale * self._shift[at] + shift
        counted = np.isin(at, chosen.in_totals()["row"])
        return replace(override, change=float((after - before)[counted].sum()), problem=None)

    def apply_again(self, override: Override) -> Override:
        """One that was accepted before. If it no longer fits, it stays listed and says why."""
        try:
            return self.apply(override)
        except InputError as error:
            return replace(override, change=0.0, problem=error.cause)

    def _chosen(self, override: Override) -> ForecastRows:
        """A factor is for all the rows that it names. An amount is for those in their total."""
        rows, edition, grid = self._rows, self._edition, self._records.view.grid
        for field, wanted, known in (
            ("location", override.locations, rows.ids.locations),
            ("variable", override.variables, rows.ids.variables),
        ):
            for at in np.flatnonzero(positions(wanted, known) < 0)[:1] if wanted else ():
                raise NotFound(f"the plan has no {field} {wanted[at]!r}", field=field)
        query = SeriesQuery(
            location=[*override.locations], variable=[*override.variables], where=[*override.where]
        )
        if not (selected := rows.selected_by(query, self._records.places_for(query))).any():
            raise NotFound("the plan has none of these series")
        chosen = rows.take(selected & rows.matches(start=override.start, stop=override.stop))
        if not len(chosen):
            cause = f"the plan has no values for these times; {span_of(grid, edition)}"
            raise InputError(cause, field="from")
        if override.operation == "factor":
            return chosen
        if len(np.unique(rows.ids.variable[chosen.series])) > 1:
            raise InputError("an amount is for one variable; name it", field="variable")
        if override.stop > grid.time_of(grid.index_of(edition.until) + 1):
            cause = f"an amount cannot be spread past the plan's end; {span_of(grid, edition)}"
            raise InputError(cause, field="to")
        return chosen.in_totals() or chosen

    def _scale_and_shift(
        self, override: Override, chosen: ForecastRows, values: Floats
    ) -> tuple[float, Floats | float]:
        """An amount is spread in proportion, or evenly where the values give no proportions."""
        if override.operation == "factor":
            return override.amount, 0.0
        present = float(values.sum())
        if override.operation == "add":
            wanted = present + override.amount - override.added_before
        else:
            wanted = override.amount - self._observed(override, chosen)
        if present <= 0 or wanted < 0 or (values < 0).any():
            return 1.0, (wanted - present) / len(values)
        # More moves the interval along. Less shrinks it, so that it stays above zero.
        return (1.0, values * (wanted / present - 1)) if wanted > present else (wanted / present, 0)

    def _observed(self, override: Override, chosen: ForecastRows) -> float:
        """The part of its sum that lies before the edition."""
        view, edition, one_group = self._records.view, self._edition, np.zeros(len(chosen), int)
        if not follows_readings(view, edition, override.start):
            return 0.0
        past, _, gaps = observed_before(view, edition, override.start, chosen, one_group)
        return float(past.total.sum() + gaps.total.sum())

    def _bounds(self, chosen: ForecastRows) -> tuple[Floats, Floats]:
        """Each row's: those stated for its variable, and zero if that has never been negative."""
        history, ids = self._records.view.history, chosen.ids
        variable = positions(ids.variables, history.variables)[ids.variable[chosen.series]]
        bounds = np.tile([-np.inf, np.inf], (len(history.variables) + 1, 1))
        if history.bounds is not None:
            bounds[:-1] = history.bounds
        for one in np.unique(variable[variable >= 0]):
            if np.isinf(bounds[one, 0]) and one not in self._signed_variables():
                bounds[one, 0] = 0
        return bounds[variable, 0], bounds[variable, 1]

    def _signed_variables(self) -> Ints:
        if not hasattr(self, "_signed"):
            history = self._records.view.history.readings
            self._signed: Ints = history.ids.variable[np.fmin.reduce(history.values) < 0]
        return self._signed


def carried_over(records: Records, edition: Edition, first: int) -> Sequence[Override]:
    """Those of an edition that go on to the next, which begins at the time `first`."""
    if not any(override.stop > first for override in edition.overrides):
        return ()
    rows, carried = records.load(edition), []
    overriding, is_past = Overriding.afresh(records, edition, rows), rows["time"] < first
    for override in edition.overrides:
        before = overriding.values()[is_past].sum()
        overriding.apply_again(override)
        if override.stop > first:
            added = override.added_before + float(overriding.values()[is_past].sum() - before)
            again = replace(override, id=_id(f"{override.id}{first}"), carried=True)
            carried.append(replace(again, added_before=added * (override.operation == "add")))
    return carried
