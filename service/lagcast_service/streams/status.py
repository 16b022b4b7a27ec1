"""A stream's status, remembered by version so that asking for it keeps no window in memory."""

import time
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from cachetools import LRUCache
from pydantic import BaseModel, Field

from lagcast.answers.series import window_status
from lagcast.limits import MAX_STREAMS
from lagcast.store import Head
from lagcast.stream.model import on_grid
from lagcast.stream.replica import Replica
from lagcast.stream.settings import inferred_in, stated_in
from lagcast_service.streams.serving import ServedStream
from lagcast_service.streams.streams import Streams

State = Literal["empty", "simple", "ready", "failing", "unreadable"]


class Summary(BaseModel):
    name: str
    state: State
    version: str = Field(default="", description="Changes with every write and every new model.")
    step: str | None = None
    locations: int = 0
    variables: int = 0
    series: int = 0
    live_series: int = 0
    steps: int = Field(default=0, description="In the window.")
    observations: int = Field(default=0, description="In the store.")
    origin: str | int | None = None
    model_age_seconds: float | None = None
    last_refit_error: str | None = None


class Status(Summary):
    settings: dict[str, Any] = Field(description="Those in force, stated or not.")
    inferred: list[str] = Field(description="The settings that came from the data.")
    zero_variables: list[str] = Field(description="Where a step without a row counts as zero.")
    missing_codes: list[float] = Field(description="Values such as -999 that count as gaps.")
    input_labels: dict[str, list[str]] = Field(description="Of each input that is text.")
    rows_far_ahead: int = Field(description="Stored but not used, as their clock seems wrong.")
    model_is_current: bool = Field(description="No change has come since the last refit.")


@dataclass(frozen=True)
class _WindowFacts:
    head: Head
    fields: dict[str, Any]
    signature: str | None


class Statuses:
    def __init__(self, streams: Streams) -> None:
        self._streams = streams
        self._facts: LRUCache[str, _WindowFacts] = LRUCache(MAX_STREAMS)

    async def get(self, name: str, head: Head) -> Status:
        facts = self._facts.get(name)
        if facts is None or facts.head.version != head.version:
            # A process's first look finds a model that it cannot use, and so has it replaced.
            look = partial(_window_facts, try_model=facts is None)
            facts = self._facts[name] = await self._streams.inspect(name, look)
            head = facts.head
        model = on_grid(head.model, facts.signature)
        error = head.attempt.error if head.attempt else None
        healthy: State = "ready" if model else "simple"
        return Status(
            name=name,
            state="empty" if facts.signature is None else "failing" if error else healthy,
            version=answer_version(head),
            observations=head.rows,
            model_age_seconds=round(max(time.time() - model.fitted_at, 0), 3) if model else None,
            model_is_current=head.is_fitted_through(head.revision),
            last_refit_error=error,
            **facts.fields,
        )


def answer_version(head: Head) -> str:
    model = head.model.version if head.model else 0
    return ".".join(map(str, (*head.version, model)))


def _window_facts(stream: ServedStream, try_model: bool) -> _WindowFacts:
    def look(replica: Replica) -> _WindowFacts:
        if try_model:
            stream.load_model(replica)
        window, head = replica.window, replica.head
        fields = window_status(window, stated_in(head.settings), inferred_in(head.settings))
        fields["input_labels"] = stream.input_labels(head)
        return _WindowFacts(head, fields, window.signature if window.ready else None)

    return stream.inspect(look)
