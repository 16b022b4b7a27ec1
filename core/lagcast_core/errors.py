"""Errors whose message is written for the user."""


class InputError(ValueError):
    """The caller's data or options cannot be used. `row` counts data rows from 1."""

    def __init__(self, cause: str, *, row: int | None = None, field: str | None = None) -> None:
        super().__init__(cause)
        self.cause, self.row, self.field = cause, row, field

    def __str__(self) -> str:
        place = [f"row {self.row}"] if self.row is not None else []
        place += [f"field {self.field!r}"] if self.field is not None else []
        return f"{', '.join(place)}: {self.cause}" if place else self.cause


class LimitError(InputError):
    """The input is past a stated limit of size."""


class NotFound(InputError):
    """No such stream, location or variable."""


class Conflict(InputError):
    """The stream's present state does not allow it."""
