"""What is stored of a plan, beside its tables. A plan has one edition for each origin."""

import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from lagcast import limits
from lagcast.serialising import to_json
from lagcast_core.errors import InputError, LimitError, NotFound
from lagcast_core.observations import Clock

# What a report calls the two forecasts that it shows beside the plans.
OWN, NAIVE = "lagcast", "seasonal_naive"

EditionSource = Literal["published", "uploaded"]
Operation = Literal["factor", "add", "value"]

_NAME = re.compile(r"\w([\w .-]{0,62}[\w.-])?")


class Correlations(Struct, frozen=True):
    """The mean correlation of forecast errors, in sums over so many `steps`."""

    steps: tuple[int, ...]
    between_steps: tuple[float, ...]  # of one series
    between_series: tuple[float, ...]  # of their sums over those steps


class Override(Struct, frozen=True):
    """A change to the values of some series from the time `start` up to `stop`."""

    id: str
    locations: tuple[str, ...]
    where: tuple[str, ...]
    variables: tuple[str, ...]
    start: int
    stop: int
    operation: Operation
    amount: float
    note: str
    made_at: float
    carried: bool = False  # from the edition before
    added_before: float = 0.0  # the part of an `add` that fell on steps before this edition
    change: float = 0.0  # that it makes to the edition's sum
    problem: str | None = None  # why it has no effect, if it no longer fits

    def repeats(self, other: "Override") -> bool:
        """Whether it says the same. Times that were left out may have moved on since."""
        said = "locations", "where", "variables", "operation", "amount", "note"
        return all(getattr(self, name) == getattr(other, name) for name in said)


class Edition(Struct, frozen=True):
    """Its table has the forecast as it was given, and the overrides as a `scale` and a `shift`."""

    key: str
    plan: str
    source: EditionSource
    clock: Clock
    step: str
    origin: int | None  # a time, as are the next two; None for an upload that names none
    first: int
    until: int
    rows: int
    made_at: float
    correlations: Correlations | None = None
    period: str | None = None  # if it was given as sums over such periods
    overrides: tuple[Override, ...] = ()


def check_name(plan: str) -> None:
    if not _NAME.fullmatch(plan):
        cause = "a name is up to 64 letters, digits, spaces, '_', '.' and '-'"
        raise InputError(f"{cause}, and starts with a letter or a digit", field="plan")
    if plan.lower() in (OWN, NAIVE):
        raise InputError(f"reports use the name {plan.lower()!r}; choose another", field="plan")


def editions_of(editions: Sequence[Edition], plan: str) -> list[Edition]:
    """Oldest first."""
    if not (found := [edition for edition in editions if edition.plan == plan]):
        names = ", ".join(map(repr, list(dict.fromkeys(one.plan for one in editions))[:10]))
        hint = f"there are {names}" if names else "publish or upload one"
        raise NotFound(f"there is no plan {plan[:64]!r}; {hint}", field="plan")
    return found


def with_editions(editions: Sequence[Edition], new: Sequence[Edition]) -> list[Edition]:
    """By plan and origin. A new one replaces any of the same plan and origin."""
    every = {(edition.plan, edition.origin): edition for edition in [*editions, *new]}
    return sorted(every.values(), key=lambda edition: (edition.plan, edition.origin or 0))


def check_limits(editions: Sequence[Edition]) -> None:
    counts = {
        "plans": (len({edition.plan for edition in editions}), limits.MAX_PLANS),
        "editions of plans": (len(editions), limits.MAX_EDITIONS),
        "rows of plans": (sum(edition.rows for edition in editions), limits.MAX_PLAN_ROWS),
        "bytes of overrides": (
            len(to_json([edition.overrides for edition in editions])),
            limits.MAX_OVERRIDE_BYTES,
        ),
    }
    for what, (count, most) in counts.items():
        if count > most:
            raise LimitError(
                f"the stream would pass its limit of {most:,} {what}; delete a plan, or its "
                "older editions"
            )
    if any(len(edition.overrides) > limits.MAX_OVERRIDES for edition in editions):
        raise LimitError(f"an edition may have {limits.MAX_OVERRIDES:,} overrides; take some back")


def check_size(rows: int) -> None:
    if rows > limits.MAX_EDITION_ROWS:
        raise LimitError(
            f"{rows:,} rows are past the limit of {limits.MAX_EDITION_ROWS:,} for a plan at one "
            "origin; choose fewer series or steps, or use several plans"
        )
