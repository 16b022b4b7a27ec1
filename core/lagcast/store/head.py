"""The small documents that say what state a stream is in.

Each has its own kind of writer, so that appends, compaction and refits seldom race one another.
"""

import math
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
from msgspec import Struct

from lagcast.store.backend import EPOCH
from lagcast.store.errors import UnreadableStore
from lagcast_core.observations import Clock

if TYPE_CHECKING:
    from lagcast.store.documents import Document

FORMAT = 2  # of a stream as a whole; `upgrades.py` has the steps that lead to it
ROWS_FORMAT = MODEL_FORMAT = 1
BURST_SECONDS = 2.0

HEAD_KEYS = ("config", "log", "segments", "model", "attempt")


class Revision(NamedTuple):
    """Everything that a fit depends on. Within an incarnation each number only rises."""

    settings: int
    places: int
    retractions: int
    sequence: int


class Formatted(Struct):
    """All that can be relied on in a document of any format."""

    format: int


class DateZones(Struct, frozen=True):
    """Of a stream whose rows are all dates, and whose time zone has changed."""

    zone: str
    earlier: tuple[str, ...]
    moved_until: int | None = None  # while the rows are being moved: up to which time they are


class Config(Struct, frozen=True):
    format: int
    incarnation: str
    settings: dict[str, Any] = {}
    settings_version: int = 0
    places_version: int = 0  # rises with attributes, and with documents that shape the model
    events: bool = False
    stated_places: int = 0  # the last of those versions that a user made
    versions: dict[str, int] = {}  # of each document that was ever written
    located: int = 0  # more than the number of any location that has attributes
    attributes_revised: int = 0  # times that stored attributes were extended or forgotten
    date_zones: DateZones | None = None


class Log(Struct, frozen=True):
    sequence: int = 0
    clock: Clock | None = None
    written: int = 0  # rows ever accepted
    added: int = 0  # those that replaced no other
    receipts: int = 0  # idempotency keys ever recorded
    written_at: float = 0.0
    burst: float = 0.0  # rows written lately, fading over `BURST_SECONDS`

    def burst_at(self, now: float) -> float:
        return self.burst * math.exp(min(0.0, self.written_at - now) / BURST_SECONDS)


class Segments(Struct, frozen=True):
    manifest: str | None = None
    sequence: int = 0  # the log is compacted up to here
    written: int = 0  # `Log.written` at that sequence
    removed: int = 0  # rows ever retracted or expired
    retractions: int = 0
    emptied: int = 0  # times that every row was deleted
    expired: int | None = None  # rows before this time have been deleted by `retention`


class ModelInfo(Struct, frozen=True):
    version: int
    revision: Revision
    grid: str  # the model means nothing on another time grid
    written: int  # `Log.written` when it was fitted
    rows: int
    fitted_at: float
    seconds: float
    parts: tuple[str, ...] = ()  # the keys of what follows its first bytes
    cold_origin: int | None = None  # the time of the last fit that built on no earlier model

    @property
    def settings_version(self) -> int:
        return self.revision.settings


class Attempt(Struct, frozen=True):
    """The latest refit, whether or not it gave a model."""

    revision: Revision
    finished_at: float
    seconds: float
    cpu_seconds: float
    published: int  # the last model version given out
    error: str | None = None
    failures: int = 0  # in a row


@dataclass(frozen=True)
class Head:
    config: Config
    log: Log
    segments: Segments
    model: ModelInfo | None
    attempt: Attempt | None
    stored: Mapping[str, bytes | None] = field(repr=False)

    @classmethod
    def new(cls, stored: Mapping[str, bytes | None]) -> "Head":
        """Of a stream that does not exist until its first commit."""
        return cls(Config(FORMAT, uuid.uuid4().hex), Log(), Segments(), None, None, stored)

    @classmethod
    def decode(cls, stored: Mapping[str, bytes | None]) -> "Head":
        decode = msgspec.json.decode
        try:
            check_format(decode(stored["config"] or b"", type=Formatted).format, FORMAT)
            return cls(
                decode(stored["config"] or b"", type=Config),
                decode(stored["log"] or b"{}", type=Log),
                decode(stored["segments"] or b"{}", type=Segments),
                decode(stored["model"], type=ModelInfo) if stored["model"] else None,
                decode(stored["attempt"], type=Attempt) if stored["attempt"] else None,
                stored,
            )
        except msgspec.DecodeError as error:
            raise UnreadableStore(f"the stream's head is damaged: {error}") from error

    @property
    def incarnation(self) -> str:
        return self.config.incarnation

    @property
    def exists(self) -> bool:
        return self.stored["config"] is not None

    @property
    def epoch(self) -> str:
        return (self.stored.get(EPOCH) or b"").decode()

    @property
    def history(self) -> str:
        """While it stays the same, the stream has only moved forward, and numbers mean the same."""
        return f"{self.incarnation}{self.epoch}"

    @property
    def settings(self) -> dict[str, Any]:
        return self.config.settings

    @property
    def settings_version(self) -> int:
        return self.config.settings_version

    @property
    def places_version(self) -> int:
        return self.config.places_version

    @property
    def events(self) -> bool:
        return self.config.events

    @property
    def sequence(self) -> int:
        return self.log.sequence

    @property
    def retractions(self) -> int:
        return self.segments.retractions

    @property
    def rows(self) -> int:
        return self.log.added - self.segments.removed

    @property
    def clock(self) -> Clock | None:
        return self.log.clock if self.rows else None

    @property
    def revision(self) -> Revision:
        return Revision(self.settings_version, self.places_version, self.retractions, self.sequence)

    @property
    def version(self) -> tuple[str | int, ...]:
        """Differs whenever anything may that the stream holds, apart from its model."""
        documents = sum(self.config.versions.values())
        return self.history, *self.revision, self.segments.removed, documents

    def versions_of(self, *documents: "Document[Any]") -> list[int | None]:
        return [self.config.versions.get(document.name) for document in documents]

    def only_grew_from(self, earlier: "Head") -> bool:
        """Whether what was worked out from the earlier rows and settings still holds."""
        return (
            self.history == earlier.history
            and self.settings_version == earlier.settings_version
            and self.retractions == earlier.retractions
        )

    def is_fitted_through(self, revision: Revision) -> bool:
        """Whether a refit that saw at least this much has succeeded."""
        succeeded = self.attempt if self.attempt and not self.attempt.error else self.model
        return succeeded is not None and succeeded.revision >= revision

    def log_keys(self, after: int = 0) -> list[str]:
        """The keys of the batches past `after` that are not yet compacted."""
        first = max(after, self.segments.sequence) + 1
        return [self.log_key(sequence) for sequence in range(first, self.sequence + 1)]

    def log_key(self, sequence: int) -> str:
        return f"log/{self.incarnation}/{sequence}"


def check_format(stored_format: int, newest: int) -> None:
    if stored_format > newest:
        raise UnreadableStore(
            f"the stream is stored in format {stored_format} and this release reads up to "
            f"{newest}: upgrade lagcast"
        )
