"""How a table is read. A stream stores a schema for each kind of table, so that a later table,
even of one row, is read like the first.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from pydantic import AliasChoices, ConfigDict, Field

from lagcast.reading.names import Names
from lagcast.reading.options import ReadOptions
from lagcast.settings import Settings

MOST_SCHEMAS = 32
MOST_STORED_NAMES = 1_000  # in one list of a schema

Labels = Mapping[str, tuple[str, ...]]  # input that is text -> the label of each code
Role = Literal[
    "time", "location", "variable", "value", "known_ahead", "coordinate", "validity", "unused"
]


class Schema(ReadOptions):
    """The input options, stated or inferred, and what else was found out about the columns."""

    model_config = ConfigDict(extra="forbid")

    values: list[str] = Field(default=[], description="Columns that were found to hold readings.")
    unused: list[str] = Field(default=[], description="Columns that were found to play no part.")
    coordinates: list[str] = Field(default=[], description="The latitude and the longitude.")
    counted: bool = Field(default=False, description="Each row also adds 1 to `value`.")
    constants: dict[str, str] = Field(
        default={},
        validation_alias=AliasChoices("constants", "labels"),
        description="Of a table of one location: the columns that held one text throughout.",
    )
    span: tuple[int, int] = Field(default=(0, 0), description="That table's first and last time.")

    @property
    def columns(self) -> list[str]:
        """All that it names."""
        used = [*self.key_columns, *self.coordinates, *self.validity_column]
        return [*used, *self.value_column, *self.values, *self.ignore_column, *self.unused]

    def roles(self, columns: Iterable[str], known_ahead: Collection[str]) -> dict[str, Role]:
        roles: dict[str, Role] = dict.fromkeys(self.values, "value")
        roles |= {name: "known_ahead" for name in known_ahead if name not in self.ignore_column}
        roles |= dict.fromkeys(self.validity_column, "validity")
        roles |= dict.fromkeys(self.coordinates, "coordinate")
        roles |= dict.fromkeys([self.variable_column] if self.variable_column else [], "variable")
        roles |= dict.fromkeys(self.location_column, "location")
        roles |= dict.fromkeys(self.time_column, "time")
        return {name: roles.get(name, "unused") for name in columns}

    def as_options(self) -> ReadOptions:
        """Options that say all of this outright."""
        ignored = list(dict.fromkeys(self.ignore_column + self.unused))
        return ReadOptions.model_validate(vars(self) | {"ignore_column": ignored})

    def complete(
        self, options: ReadOptions, columns: Names, known_ahead: Collection[str]
    ) -> ReadOptions:
        """The options for a later table with these columns. What is stated for it wins."""
        stated = [*options.key_columns, *options.value_column, *options.ignore_column]
        taken = {*columns.present(stated), *known_ahead}

        def rest(names: Sequence[str]) -> list[str]:
            return [name for name in columns.present(names) if name not in taken]

        variable = rest([self.variable_column] if self.variable_column else [])
        # A table with an input may be a plan, whose rows are no events.
        planned = any(name in columns.all for name in known_ahead)
        usual = {
            "variable_column": variable[0] if variable else None,
            "value_column": rest(self.value_column),
            "validity_column": rest(self.validity_column),
            "count_rows": self.count_rows and not (options.value_column or planned),
            "columns_are": self.columns_are,
            "time_format": self.time_format,
            "time_of_day": self.time_of_day,
        }
        return options.model_copy(
            update={name: getattr(options, name) or value for name, value in usual.items()}
            | {"ignore_column": options.ignore_column + rest(self.ignore_column)}
            | {"missing": options.missing + self.missing}
        )


NO_SCHEMA = Schema()
# For a stream that has rows from before schemas were stored. It names no column, so it fits every
# table, and the columns that the stream holds as series remain its values.
SCHEMA_OF_STORED_SERIES = Schema(encoding="cp1252")


@dataclass(frozen=True)
class Target:
    """What reading must know of the stream that a table is for.

    `series_names` gives the stream's variables and, unless they are too many to be columns, its
    locations. It is called only for a table with a column that no schema names.
    """

    timezone: str = "UTC"
    events: bool | None = False  # None: nobody has said, so what looks like a log is refused
    known_ahead: Collection[str] = ()
    schemas: Sequence[Schema] = ()
    labels: Labels = field(default_factory=dict)
    series_names: Callable[[], Collection[str]] = tuple

    @classmethod
    def of(
        cls,
        settings: Settings,
        schemas: Sequence[Schema] = (),
        labels: Labels | None = None,
        series_names: Callable[[], Collection[str]] = tuple,
    ) -> "Target":
        events = settings.events if settings.kind else None
        return cls(settings.zone, events, settings.inputs, schemas, labels or {}, series_names)

    @property
    def encoding(self) -> str | None:
        """Of its files that were not Unicode. One row is too little to tell that from."""
        return next((schema.encoding for schema in self.schemas if schema.encoding), None)

    def schema_for(self, columns: Names) -> Schema | None:
        """Of the schemas whose time and ids the table has, the one with the most."""
        fitting = [known for known in self.schemas if all(map(columns.get, known.key_columns))]
        return max(fitting, key=lambda known: len(known.key_columns), default=None)


NEW_STREAM = Target()


def remember(schemas: Sequence[Schema], new: Schema) -> list[Schema]:
    """What the first table of a kind settled stays; later ones only settle what it left open."""
    kept = list(schemas)
    for position, known in enumerate(kept):
        if known.key_columns == new.key_columns:
            waived = [name for name in new.ignore_column if name in known.unused]
            settled = {
                "date_order": known.date_order or new.date_order,
                "decimal": known.decimal or new.decimal,
                "encoding": known.encoding or new.encoding,
                "missing": _united(known.missing, new.missing),
                "ignore_column": _united(known.ignore_column, waived),
                "validity_column": _united(known.validity_column, new.validity_column),
                "values": _united(known.values, new.values),
                # The newest comes first, and wins.
                "rename": _united(new.rename, known.rename),
            }
            kept[position] = known.model_copy(update=settled)
            return kept
    lists = {name: _united(getattr(new, name)) for name in ("values", "unused")}
    return [*kept, new.model_copy(update=lists)][:MOST_SCHEMAS]


def _united(*lists: list[str]) -> list[str]:
    return list(dict.fromkeys(name for names in lists for name in names))[:MOST_STORED_NAMES]
