"""`lagcast load`: send a file of any size to a stream."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal

import pyarrow as pa
import typer

from lagcast.inspection.changes import Changes, Outline, compare
from lagcast.inspection.overlap import StoredRows
from lagcast.reading import Attributes, read_details, read_file, remember
from lagcast.reading.exclusions import read_exclusions
from lagcast.reading.options import DEFAULTS
from lagcast.settings import Settings
from lagcast.store.appending import check_same_clock
from lagcast.stream.uploading import whole_steps
from lagcast.tables import encode, observations_table, spell_time
from lagcast_client import LagcastError, Receipt, Stream
from lagcast_client.frames import Framing
from lagcast_core.observations import Observations
from lagcast_core.window.collisions import check_not_events
from lagcast_service.cli.connection import DEFAULT_URL, UrlOption, connected
from lagcast_service.cli.inputs import Inputs, read_side_file, with_inputs
from lagcast_service.cli.overlap import StoredEvents
from lagcast_service.cli.remote import RemoteStream
from lagcast_service.cli.terminal import asking_about_events, is_attended, progress, tell

REQUEST_VALUES = 500_000
KEPT_VALUES = 4_000_000  # a file up to this size is read only once
OnOverlap = Literal["skip", "add", "replace", "replace-all"] | None


@with_inputs
def load(
    inputs: Inputs,
    stream: Annotated[str, typer.Option(help="The stream's name. It is created if need be.")],
    url: UrlOption = DEFAULT_URL,
    wait: Annotated[bool, typer.Option(help="End once a model is fitted to the new data.")] = True,
    overlap: Annotated[
        OnOverlap,
        typer.Option(
            help="Skip or add events that equal stored ones; or replace the file's period."
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what it would change, and store nothing.")
    ] = False,
) -> None:
    with connected(url, stream, frames=None) as client:
        remote = RemoteStream(client)
        # Every row is checked before any is sent, so a bad file leaves nothing half stored.
        settings = Settings.checked(remote.settings | inputs.settings.stated())
        file = asking_about_events(partial(_CheckedFile, inputs, remote), settings)
        tell(*file.last_batch.notes)
        if dry_run:
            return _report(file, remote)
        _confirm(file.changes)
        _load(inputs, file, remote, overlap)
        if wait:
            _fit(remote.client)
    print(f"Forecasts: {url.rstrip('/')}/v1/streams/{stream}/forecast")


class _CheckedFile:
    """What a first pass over the whole file found."""

    def __init__(self, inputs: Inputs, stream: RemoteStream, settings: Settings) -> None:
        self.settings, self.target = settings, stream.target(settings)
        self._read = partial(read_file, inputs.file, inputs.options, self.target)
        self.values = 0
        self.attributes: Attributes = {}
        self._kept: list[Observations] = []
        with progress("checking") as advance:
            for batch in self._read(advance):
                rows = batch.observations
                settings.rules().check_clock(rows.clock)
                if settings.kind is None:
                    check_not_events(rows)
                outline = Outline.of(rows, self.target)
                self.outline: Outline = self.outline + outline if self.values else outline
                self.values += len(rows)
                self.attributes = batch.attributes | self.attributes
                self._kept = [*self._kept, rows] if self.values <= KEPT_VALUES else []
        self.last_batch, self.changes = batch, None
        if inputs.locations and batch.schema:
            target = replace(self.target, schemas=remember(self.target.schemas, batch.schema))
            places = {name: self.attributes.get(name, {}) for name in self.outline.spans.locations}
            read_side_file(inputs.locations, partial(read_details, target=target, locations=places))
        if inputs.exclusions:
            read = partial(read_exclusions, content_type=None, options=DEFAULTS, target=self.target)
            read_side_file(inputs.exclusions, read)
        if held := stream.outline:
            check_same_clock(held.spans.clock, rows.clock)
            self.changes = compare(self.outline, batch, held, self.target)

    def batches(self) -> Iterable[Observations]:
        return self._kept or (batch.observations for batch in self._read())


def _report(file: _CheckedFile, stream: RemoteStream) -> None:
    series = len(file.outline.spans) // 2
    print(f"{stream.client.name}: would take {file.values:,} values of {series:,} series")
    if file.changes:
        stored = StoredRows(stream.read(file.outline.spans))
        for note in stored.counted_in(file.changes, file.batches(), file.target).notes():
            print(note)


def _confirm(changes: Changes | None) -> None:
    """Say what will change. Someone at the terminal is asked if it looks like a mistake."""
    if changes:
        tell(*changes.notes())
        doubtful = changes.warnings or any(name.similar for name in changes.new_names)
        if doubtful and is_attended():
            typer.confirm("Load it as it is?", abort=True, err=True)


def _load(inputs: Inputs, file: _CheckedFile, remote: RemoteStream, on_overlap: OnOverlap) -> None:
    stream, batches, keyed, skipping = remote.client, file.batches(), False, False
    upload: dict[str, Any] = {"name": inputs.file.name[:200]}
    if on_overlap in ("replace", "replace-all"):
        upload |= _period(file, remote) | {"replace": on_overlap == "replace" or "all"}
    elif file.settings.events and remote.has_rows:
        stored = StoredEvents(remote, file.outline.spans, file.settings.inputs)
        if len(stored) and on_overlap != "add":
            skipping = on_overlap == "skip" or stored.is_repeated_by(file.batches())
        batches = stored.removed_from(batches) if skipping else batches
        # Among other events, an interrupted load's own can only be known by their keys.
        keyed = bool(len(stored)) and not skipping
    stated = inputs.settings.stated()
    if file.settings.kind != remote.settings["kind"]:
        stated["kind"] = file.settings.kind
    if stated:
        stream.configure(**stated)
    with progress("loading", keep=True) as advance:
        receipt = _send(stream, batches, file, advance, keyed, upload)
        advance(1)
    # The service has seen only the form in which the rows were sent.
    if schema := file.last_batch.schema:
        schemas = remember(remote.schemas, schema)
        stream.set_layouts([each.model_dump(exclude_defaults=True) for each in schemas])
    if inputs.locations:
        tell(*stream.set_locations(inputs.locations)["notes"])
    if inputs.edges:
        stream.set_edges([{"source": s, "target": t, "weight": w} for s, t, w in inputs.edges])
    if inputs.exclusions:
        stream.set_exclusions(inputs.exclusions)
    counts = {
        "accepted": receipt.accepted,
        "replaced": receipt.replaced,
        "too old": receipt.too_old,
    }
    if skipping:
        counts["already stored"] = file.values - receipt.accepted - receipt.too_old
    print(f"{stream.name}: " + ", ".join(f"{count:,} {name}" for name, count in counts.items()))
    if receipt.upload:
        tell(f"To undo it: lagcast undo {receipt.upload} --stream {stream.name}")


def _period(file: _CheckedFile, remote: RemoteStream) -> dict[str, Any]:
    """The whole file's, since each of its parts would only replace its own."""
    spans, zone = file.outline.spans, file.settings.zone
    start, stop = whole_steps(remote.step, zone, int(spans.time.min()), int(spans.time.max()))
    return {
        "from": spell_time(start, spans.clock, zone),
        "to": spell_time(stop - 1, spans.clock, zone),
    }


def _fit(stream: Stream) -> None:
    """The rows are stored by now, so no trouble here makes the load a failure."""
    tell("Fitting the model; the data is stored, so Ctrl-C loses nothing.")
    try:
        stream.refit()
    except LagcastError as error:
        tell(f"No new model yet: {error}")


def _send(
    stream: Stream,
    batches: Iterable[Observations],
    file: _CheckedFile,
    advance: Callable[[float], None],
    keyed: bool,
    upload: dict[str, Any],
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
        table, options = _as_table(rows, file)
        options |= upload | {"upload": receipt.upload}
        try:
            receipt += stream.observe_bytes(
                encode(table, "parquet"), idempotency_key=key, **options
            )
        except LagcastError:
            tell(f"Stopped after {sent:,} of {file.values:,} values. It is safe to run again.")
            raise
        sent += len(rows)
        advance(sent / file.values)
    return receipt


def _as_table(rows: Observations, file: _CheckedFile) -> tuple[pa.Table, dict[str, Any]]:
    """The rows in the long layout with the file's id columns, and the options that read it."""
    batch = file.last_batch
    table = observations_table(rows, batch.zone or "UTC", batch.labels)
    ids = batch.schema.location_column if batch.schema else []
    if len(ids) > 1 and set(ids).isdisjoint(table.column_names):
        table = Framing("pyarrow").with_ids(table, ids).drop_columns("location")
    else:
        ids = ["location"]
    if batch.schema and batch.schema.coordinates:
        for own, name in zip(batch.schema.coordinates, ("latitude", "longitude"), strict=True):
            if own not in ids:
                each = [file.attributes.get(location, {}).get(name) for location in rows.locations]
                table = table.append_column(own, pa.array(each, pa.float64()).take(rows.location))
    options = {"location_column": ids, "variable_column": "variable", "value_column": "value"}
    steps = {"time_format": "steps"} if rows.clock == "steps" else {}
    return table, options | steps | {"time_column": "time"}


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
