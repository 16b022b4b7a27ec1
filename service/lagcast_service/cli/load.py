"""`lagcast load`: send a file of any size to a stream."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any, Literal

import typer

from lagcast.reading import (
    Attributes,
    Batch,
    Labels,
    Layouts,
    Remembered,
    Target,
    read_file,
    remember,
)
from lagcast.settings import Settings
from lagcast.tables import encode, observations_table
from lagcast_client import Client, LagcastError, NotFound, Receipt, Stream
from lagcast_core.errors import InputError
from lagcast_core.observations import Observations
from lagcast_core.window.collisions import check_not_events
from lagcast_service.cli.inputs import Inputs, with_inputs
from lagcast_service.cli.overlap import Overlap, Scope
from lagcast_service.cli.terminal import asking_about_events, progress, tell

REQUEST_VALUES = 500_000
KEPT_VALUES = 4_000_000  # a file up to this size is read only once
OnOverlap = Literal["skip", "add"] | None


@dataclass
class _Checked:
    """What a first pass over the whole file found."""

    settings: Settings
    layouts: Layouts  # the stream's
    layout: Remembered | None = None
    values: int = 0
    zone: str | None = None
    notes: tuple[str, ...] = ()
    attributes: Attributes = field(default_factory=dict)
    labels: Labels = field(default_factory=dict)
    scope: Scope = field(default_factory=Scope)
    kept: list[Observations] = field(default_factory=list)


@with_inputs
def load(
    inputs: Inputs,
    stream: Annotated[str, typer.Option(help="The stream's name. It is created if need be.")],
    url: Annotated[
        str,
        typer.Option(help="The service. Its key comes from LAGCAST_API_KEY.", envvar="LAGCAST_URL"),
    ] = "http://127.0.0.1:8000",
    wait: Annotated[bool, typer.Option(help="End once a model is fitted to the new data.")] = True,
    overlap: Annotated[
        OnOverlap, typer.Option(help="Of events that equal stored ones, where that is unclear.")
    ] = None,
) -> None:
    try:
        client = Client(url)
    except ValueError as error:
        raise InputError(str(error)) from error
    try:
        with client:
            _load(inputs, client.stream(stream), overlap)
            if wait:
                _fit(client.stream(stream))
    except LagcastError as error:
        raise InputError(str(error)) from error
    print(f"Forecasts: {url.rstrip('/')}/v1/streams/{stream}/forecast")


def _load(inputs: Inputs, stream: Stream, on_overlap: OnOverlap) -> None:
    try:
        status, stored_layouts = stream.status(), stream.layouts()
    except NotFound:
        status, stored_layouts = {"settings": {}, "steps": 0}, []
    layouts = None if stored_layouts is None else [Remembered(**known) for known in stored_layouts]
    current = {name: status["settings"].get(name) for name in ("timezone", "kind", "known_ahead")}
    if not status["steps"] and current["kind"] != "events":
        current["kind"] = None  # a first load
    stated = inputs.settings.stated()
    # Every row is checked before any is sent, so that a bad file leaves nothing half stored.
    check = partial(_check, inputs, layouts)
    checked = asking_about_events(check, Settings.checked(current | stated))
    tell(*checked.notes)
    batches, keyed, skipping = _batches(inputs, checked), False, False
    if checked.settings.events and status["settings"]:
        stored = Overlap(stream, checked.scope, checked.settings.inputs)
        if len(stored) and on_overlap != "add":
            skipping = on_overlap == "skip" or stored.is_repeated_by(_batches(inputs, checked))
        batches = stored.removed_from(batches) if skipping else batches
        # Among other events, an interrupted load's own can only be known by their keys.
        keyed = bool(len(stored)) and not skipping
    if checked.settings.kind != current["kind"]:
        stated["kind"] = checked.settings.kind
    if stated:
        stream.configure(**stated)
    _send_places(stream, inputs, checked.attributes)
    with progress("loading", keep=True) as advance:
        receipt = _send(stream, batches, checked, advance, keyed)
        advance(1)
    if layouts is not None and checked.layout:
        known = remember(layouts, checked.layout)
        stream.set_layouts([entry.model_dump(exclude_defaults=True) for entry in known])
    counts = {
        "accepted": receipt.accepted,
        "replaced": receipt.replaced,
        "too old": receipt.too_old,
    }
    if skipping:
        counts["already stored"] = checked.values - receipt.accepted - receipt.too_old
    print(f"{stream.name}: " + ", ".join(f"{count:,} {name}" for name, count in counts.items()))


def _fit(stream: Stream) -> None:
    """The rows are stored by now, so no trouble here makes the load a failure."""
    tell("Fitting the model; the data is stored, so Ctrl-C loses nothing.")
    try:
        stream.refit()
    except LagcastError as error:
        tell(f"No new model yet: {error}")


def _check(inputs: Inputs, layouts: Layouts, settings: Settings) -> _Checked:
    checked = _Checked(settings, layouts)
    with progress("checking") as advance:
        for batch in _read(inputs, checked, advance):
            rows = batch.observations
            settings.rules().check_clock(rows.clock)
            if settings.kind is None:
                check_not_events(rows)
            checked.values += len(rows)
            checked.scope.widen(rows)
            checked.zone, checked.notes, checked.layout = batch.zone, batch.notes, batch.layout
            checked.labels = batch.labels
            checked.attributes = batch.attributes | checked.attributes
            checked.kept = [*checked.kept, rows] if checked.values <= KEPT_VALUES else []
    return checked


def _batches(inputs: Inputs, checked: _Checked) -> Iterable[Observations]:
    return checked.kept or (batch.observations for batch in _read(inputs, checked, None))


def _read(
    inputs: Inputs, checked: _Checked, advance: Callable[[float], None] | None
) -> Iterator[Batch]:
    target = Target.of(checked.settings, checked.layouts)
    return read_file(inputs.file, inputs.options, target, advance)


def _send(
    stream: Stream,
    batches: Iterable[Observations],
    checked: _Checked,
    advance: Callable[[float], None],
    keyed: bool,
) -> Receipt:
    """If `keyed`, a request's key follows from the content, so that it counts only once."""
    receipt, sent, so_far = Receipt(), 0, hashlib.sha256()
    for rows in _requests(batches):
        key = None
        if keyed:
            so_far.update(repr((rows.locations, rows.variables)).encode())
            for column in rows.time, rows.location, rows.variable, rows.value:
                so_far.update(column.tobytes())
            key = f"load-{so_far.hexdigest()}"
        body = encode(observations_table(rows, checked.zone or "UTC", checked.labels), "parquet")
        options: dict[str, Any] = {"time_format": "steps"} if rows.clock == "steps" else {}
        try:
            receipt += stream.observe_bytes(body, idempotency_key=key, **options)
        except LagcastError:
            tell(f"Stopped after {sent:,} of {checked.values:,} values. It is safe to run again.")
            raise
        sent += len(rows)
        advance(sent / checked.values)
    return receipt


def _requests(batches: Iterable[Observations]) -> Iterator[Observations]:
    """The same rows in parts of one size, since each request waits for the disk."""
    waiting: list[Observations] = []
    for batch in batches:
        waiting.append(batch)
        if sum(map(len, waiting)) > REQUEST_VALUES:
            *full, rest = Observations.concat(waiting).chunks(REQUEST_VALUES)
            yield from (rows.trimmed() for rows in full)
            waiting = [rest.trimmed()]
    if rest := Observations.concat(waiting):
        yield rest.trimmed()


def _send_places(stream: Stream, inputs: Inputs, from_rows: Attributes) -> None:
    """A locations file replaces the stream's table; attributes from the rows only add to it."""
    table = {name: dict(row) for name, row in inputs.places.locations.items()}
    if from_rows and not table:
        try:
            table = {row.pop("location"): row for row in stream.locations()}
        except NotFound:
            table = {}
    for name, attributes in from_rows.items():
        known = {key: value for key, value in table.get(name, {}).items() if value is not None}
        table[name] = {**attributes, **known}
    if table:
        stream.set_locations([{**row, "location": name} for name, row in table.items()])
    if edges := inputs.places.edges:
        stream.set_edges([{"source": s, "target": t, "weight": weight} for s, t, weight in edges])
