"""Lengths of time as users spell them: `30s`, `5min`, `1h`, `1d`, `1bd`, `1w`, `1mo` or `1`."""

import math
import re
from dataclasses import dataclass
from typing import Literal

from lagcast_core.errors import InputError

SECOND = 10**9
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
MONTH = 2_629_746 * SECOND  # the Gregorian average
LONGEST = 1200 * MONTH

Unit = Literal["step", "ns", "d", "bd", "mo"]

_NOMINAL: dict[Unit, int] = {"step": 1, "ns": 1, "d": DAY, "bd": DAY * 7 // 5, "mo": MONTH}
# Largest first within a unit, which is the order in which spellings are preferred.
_SUFFIXES: dict[str, tuple[int, Unit]] = {
    "": (1, "step"),
    "h": (HOUR, "ns"),
    "min": (MINUTE, "ns"),
    "s": (SECOND, "ns"),
    "ms": (10**6, "ns"),
    "us": (10**3, "ns"),
    "ns": (1, "ns"),
    "w": (7, "d"),
    "d": (1, "d"),
    "bd": (1, "bd"),
    "y": (12, "mo"),
    "mo": (1, "mo"),
    "q": (3, "mo"),
}


@dataclass(frozen=True)
class Step:
    """A grid's step, or any other length: a duration, or with unit "step" a plain count."""

    count: int
    unit: Unit

    @classmethod
    def parse(cls, text: str | int, field: str | None = None) -> "Step":
        match = re.fullmatch(r"\s*([0-9]{1,18})\s*([a-z]*)\s*", str(text).lower())
        if not match or match[2] not in _SUFFIXES or not int(match[1]):
            raise InputError(
                f"{str(text)[:40]!r} is not a length of time: write a positive whole number, "
                "alone or as in 30s, 5min, 1h, 1d, 1bd, 1w, 1mo",
                field=field,
            )
        size, unit = _SUFFIXES[match[2]]
        step = cls(int(match[1]) * size, unit)
        if step.length > (10**9 if unit == "step" else LONGEST):
            raise InputError(f"{text!r} is too long", field=field)
        return cls(step.count // DAY, "d") if unit == "ns" and not step.count % DAY else step

    def __str__(self) -> str:
        return next(
            f"{self.count // size}{suffix}"
            for suffix, (size, unit) in _SUFFIXES.items()
            if unit == self.unit and not self.count % size
        )

    @property
    def length(self) -> int:
        """The average length, in nanoseconds or step numbers."""
        return self.count * _NOMINAL[self.unit]

    def in_steps(self, step: "Step", field: str | None = None) -> int:
        """How many of `step` cover this length."""
        if self.unit == "step":
            return self.count
        if step.unit == "step":
            raise InputError(
                f"times here are step numbers, so give a count of steps instead of {self}",
                field=field,
            )
        # The allowance makes 31d one month, though the average month is shorter.
        return max(1, math.ceil(self.length / step.length - 0.05))
