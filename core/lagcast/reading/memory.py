"""How a stream's tables were read, so that a later one, even of one row, is read alike."""

from collections.abc import Collection, Sequence

from pydantic import ConfigDict, Field

from lagcast.reading.names import Names
from lagcast.reading.options import ReadOptions

MOST_LAYOUTS = 32


class Remembered(ReadOptions):
    """The options that were stated for one kind of table, or found from the first such table."""

    model_config = ConfigDict(extra="forbid")

    unused: list[str] = Field(default=[], description="Columns that were found to play no part.")
    labels: dict[str, str] = Field(
        default={}, description="Of a table of one location: the columns that held one text."
    )
    span: tuple[int, int] = Field(default=(0, 0), description="That table's first and last time.")

    def as_options(self) -> ReadOptions:
        """Options that say all of this outright."""
        ignored = list(dict.fromkeys(self.ignore_column + self.unused))
        return ReadOptions.model_validate(vars(self) | {"ignore_column": ignored})

    def fill(
        self, options: ReadOptions, columns: Names, known_ahead: Collection[str]
    ) -> ReadOptions:
        """`options`, completed for a table of these columns. What is stated wins."""
        stated = columns.present([*options.key_columns, *options.value_column])
        stated += columns.present(options.ignore_column)

        def rest(names: Sequence[str]) -> list[str]:
            return [name for name in columns.present(names) if name not in stated]

        inputs = [name for name in rest([*known_ahead]) if name not in self.ignore_column]
        values = rest(self.value_column)
        variable = rest([self.variable_column] if self.variable_column else [])
        usual = {
            "variable_column": variable[0] if variable else None,
            "value_column": values and values + inputs,
            "count_rows": self.count_rows and not (options.value_column or inputs),
            "time_format": self.time_format,
            "time_of_day": self.time_of_day,
        }
        ignored = [name for name in rest(self.ignore_column) if name not in inputs]
        return options.model_copy(
            update={name: getattr(options, name) or value for name, value in usual.items()}
            | {"ignore_column": options.ignore_column + ignored}
            | {"missing": options.missing + self.missing}
        )


# None is a stream from before layouts were remembered. Its tables are read by their names alone.
Layouts = Sequence[Remembered] | None


def recall(layouts: Layouts, columns: Names) -> Remembered | None:
    """Of the layouts whose time and ids the table has, the one with the most."""
    fitting = [known for known in layouts or () if all(map(columns.get, known.key_columns))]
    return max(fitting, key=lambda known: len(known.key_columns), default=None)


def usual_encoding(layouts: Layouts) -> str | None:
    """Of a file that is not Unicode. One row is too little to tell it from."""
    if layouts is None:
        return "Windows-1252"
    return next((known.encoding for known in layouts if known.encoding), None)


def remember(layouts: Sequence[Remembered], new: Remembered) -> list[Remembered]:
    """What the first table of a kind settled stays; later ones only settle what it left open."""
    kept = list(layouts)
    for position, known in enumerate(kept):
        if known.key_columns == new.key_columns:
            waived = [name for name in new.ignore_column if name in known.unused]
            settled = {
                "date_order": known.date_order or new.date_order,
                "decimal": known.decimal or new.decimal,
                "encoding": known.encoding or new.encoding,
                "missing": list(dict.fromkeys(known.missing + new.missing)),
                "ignore_column": list(dict.fromkeys(known.ignore_column + waived)),
            }
            kept[position] = known.model_copy(update=settled)
            return kept
    return [*kept, new][:MOST_LAYOUTS]
