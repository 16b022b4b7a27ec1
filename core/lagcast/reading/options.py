"""What a user can say about a table when it does not speak for itself."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal[".", ","]
TimeFormat = Literal["steps", "unix_s", "unix_ms", "unix_us", "unix_ns", "excel", "compact"]
TimeOfDay = Literal["hour", "hhmm", "hhmmss", "half_hour", "quarter_hour"]
ColumnsAre = Literal["locations", "variables"]


def _pairs(pairs: list[str]) -> list[str]:
    for pair in pairs:
        if not re.fullmatch(r"(?s)[^\0]{1,256}=[^\0]{0,255}[^\0\s]", pair):
            raise ValueError(f"{pair[:60]!r} is not an old and a new name, as Qty=Units is")
    return pairs


class ReadOptions(BaseModel):
    """All optional. The API takes them as query parameters and the command as flags."""

    time_column: list[str] = Field(
        default=[],
        description="The time column; or date and time; or year, month, day, hour, minute.",
    )
    location_column: list[str] = Field(
        default=[], description="The id column. Several are joined by / and kept as attributes."
    )
    variable_column: str | None = Field(
        default=None, description="The column that names each row's variable."
    )
    value_column: list[str] = Field(
        default=[], description="The columns to read values from. Default: every numeric one."
    )
    ignore_column: list[str] = Field(default=[], description="Columns to leave out.")
    validity_column: list[str] = Field(
        default=[], description="Columns that mark readings as invalid, which are then left out."
    )
    columns_are: ColumnsAre | None = Field(
        default=None, description="What the columns of values are, in a table with no id column."
    )
    rename: Annotated[list[str], AfterValidator(_pairs)] = Field(
        default=[], description="OLD=NEW: read this column or id under the stream's name for it."
    )
    count_rows: bool = Field(
        default=False, description="Give each row the value 1, ignoring numeric columns."
    )
    date_order: DateOrder | None = Field(default=None, description="How to read 01/02/03.")
    time_format: TimeFormat | None = Field(
        default=None, description="How to read times that are plain numbers."
    )
    time_of_day: TimeOfDay | None = Field(
        default=None, description="How to read a plain number that follows a date."
    )
    missing: list[str] = Field(default=[], description="Further cells that mean not observed.")
    decimal: DecimalMark | None = Field(default=None, description="The decimal mark.")
    encoding: str | None = Field(
        default=None, description="Of a CSV file. Default: told from its bytes."
    )
    sheet: str | None = Field(default=None, description="The sheet of a workbook.")

    @property
    def key_columns(self) -> list[str]:
        variable = [self.variable_column] if self.variable_column else []
        return [*self.time_column, *self.location_column, *variable]


DEFAULTS = ReadOptions()


def option(name: str, *values: str) -> str:
    """An option as a message names it, for both the API and the command."""
    choices = f" to {' or '.join(values)}" if values else ""
    return f"{name} ({flag(name)}){choices}"


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
