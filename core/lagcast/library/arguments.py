"""The library's keywords, typed so that editors complete them."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict, TypeVar, get_args, get_type_hints

from lagcast.reading import ReadOptions
from lagcast.reading.options import ColumnsAre, DateOrder, DecimalMark, TimeFormat, TimeOfDay
from lagcast.settings import Settings, checked
from lagcast_client.uploads import as_pairs
from lagcast_core.window.rules import Absent, Aggregate, Kind

FunctionT = TypeVar("FunctionT", bound=Callable[..., object])
Bounds = Sequence[float | None]


class ReadingSettings(TypedDict, total=False):
    timezone: str | None
    """The zone of seasons, of answers and of times without an offset, as "Europe/Berlin"."""
    kind: Kind | None
    """With "events", every row counts."""
    known_ahead: str | Sequence[str] | None
    """Columns whose future values are given, such as a price. They are not forecast."""


class StreamSettings(ReadingSettings, total=False):
    """All but `horizon`. What is left out is inferred from the data, or has a default."""

    step: int | str | None
    """Such as "30s", "5min", "1h", "1d", "1bd", "1w", "1mo" or 1."""
    holidays: str | None
    """Whose public holidays to learn from: a country or subdivision, "DE" or "US-CA"."""
    window: int | str | None
    """How much history the model sees."""
    retention: int | str | None
    """Delete rows this far behind the origin."""
    absent: Absent | None
    """What a step without a row means."""
    aggregate: Aggregate | None
    """How readings in one step combine."""
    bounds: Mapping[str, Bounds] | Bounds | None
    """The lowest and highest value, by variable or for all. None leaves a side open."""
    refit_every: str | None
    """A fixed pace for the refits of a backtest or a service, such as "1w"."""
    past_rows: int | None
    """How many rows of past forecasts to keep."""
    model: Mapping[str, float] | None
    """`lags, rank, mu, sketch_size` select the paper's plain VAR."""


class AllSettings(StreamSettings, total=False):
    horizon: int | str | None
    """How far to forecast: a count of steps, or a duration such as "48h"."""


class InputOptions(ReadingSettings, total=False):
    time_column: str | Sequence[str]
    """The time column; or date and time; or year, month, day, hour, minute."""
    location_column: str | Sequence[str]
    """The id column or columns."""
    variable_column: str
    """The column that names each row's variable."""
    value_column: str | Sequence[str]
    """The columns to read values from."""
    ignore_column: str | Sequence[str]
    """Columns to leave out."""
    validity_column: str | Sequence[str]
    """Columns that mark readings as invalid, which are then left out."""
    columns_are: ColumnsAre
    """What the columns of values are, in a table with no id column."""
    rename: Mapping[str, str]
    """Columns or ids to read under the stream's names for them, as `{"Qty": "Units"}`."""
    count_rows: bool
    """Give each row the value 1."""
    date_order: DateOrder
    """How to read 01/02/03."""
    time_format: TimeFormat
    """How to read times that are plain numbers."""
    time_of_day: TimeOfDay
    """How to read a plain number that follows a date."""
    missing: str | Sequence[str]
    """Further cells that mean not observed."""
    decimal: DecimalMark
    """The decimal mark."""
    encoding: str
    """Of a CSV file."""
    sheet: str
    """Of a workbook."""


class Options(InputOptions, StreamSettings, total=False):
    """Input options and settings together."""


def spelled_out(function: FunctionT) -> FunctionT:
    """Show the typed `**options` in the signature, where notebooks look for completions."""
    whole = inspect.signature(function)
    *named, options = whole.parameters.values()
    for name, hint in get_type_hints(get_args(options.annotation)[0]).items():
        named.append(inspect.Parameter(name, options.KEYWORD_ONLY, default=None, annotation=hint))
    vars(function)["__signature__"] = whole.replace(parameters=named)
    return function


def split_options(keywords: Mapping[str, Any]) -> tuple[ReadOptions, Settings]:
    """Keywords as input options and settings. One name may stand for a list of one."""
    reading, fields = {}, ReadOptions.model_fields
    for name in fields.keys() & keywords:
        alone = isinstance(keywords[name], str) and fields[name].default == []
        if keywords[name] is not None:
            reading[name] = [keywords[name]] if alone else as_pairs(keywords[name])
    settings = {name: value for name, value in keywords.items() if name not in fields}
    return checked(ReadOptions, reading), Settings.checked(settings)
