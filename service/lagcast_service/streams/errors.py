"""Reasons to refuse a well-formed request."""

from lagcast_core.errors import InputError


class NotFound(InputError):
    """No such stream, location or variable."""


class Conflict(InputError):
    """The stream's present state does not allow it."""


class Overloaded(Exception):
    """Too much work is waiting; the same request can succeed later."""
