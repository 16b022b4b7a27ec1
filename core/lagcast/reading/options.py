"""What a user can say about a table when it does not speak for itself."""

from typing import Literal

from pydantic import BaseModel, Field

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal[".", ","]
TimeFormat = Literal["steps", "unix_s", "unix_ms", "unix_us", "unix_ns", "excel", "compact"]
TimeOfDay = Literal["hour", "hhmm", "hhmmss", "half_hour", "quarter_hour"]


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
