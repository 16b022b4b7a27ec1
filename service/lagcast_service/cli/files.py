"""Reading the data and writing the result, for the commands that need no server."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from lagcast.answers.basis import basis_notes
from lagcast.reading.options import DEFAULTS
from lagcast.settings import Settings
from lagcast.stream import MemoryStream
from lagcast.stream.excluding import put_exclusions
from lagcast.tables import MEDIA_TYPES, Format, encode_chunks
from lagcast.threads import one_thread
from lagcast_core.errors import InputError
from lagcast_core.window.places import Places
from lagcast_service.cli.inputs import Inputs, read_side_file
from lagcast_service.cli.terminal import asking_about_events, progress, tell


def read_stream(inputs: Inputs) -> MemoryStream:
    one_thread()

    def read(settings: Settings) -> MemoryStream:
        with progress("reading") as advance:
            return MemoryStream.read(inputs.file, inputs.options, settings, places, advance)

    places = Places(edges=inputs.edges)
    stream = asking_about_events(read, inputs.settings)
    if inputs.locations:
        read_side_file(inputs.locations, stream.describe)
    if inputs.exclusions:
        read_side_file(inputs.exclusions, lambda path: put_exclusions(stream, path, None, DEFAULTS))
    return stream


def check_output(path: Path | None, *inputs: Path | None) -> Format:
    """The format that the name asks for. Fails now, not after the work is done."""
    if path is None:
        return "csv"
    suffix = path.suffix.lower().removeprefix(".")
    if suffix not in MEDIA_TYPES:
        raise InputError(f"{path} must end in .csv, .xlsx, .json or .parquet", field="output")
    check_folder(path)
    for data in inputs:
        if data and path.exists() and path.samefile(data):
            raise InputError(f"that would overwrite the data in {data}", field="output")
    return suffix


def check_folder(path: Path) -> None:
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")


def write_file(tables: Iterable[pa.Table], path: Path, format: Format) -> None:
    """The file appears whole or not at all."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.writelines(encode_chunks(tables, format))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_answer(table: pa.Table, path: Path | None, format: Format) -> None:
    if "basis" in table.column_names:
        tell(*basis_notes(table))
    if path:
        write_file([table], path, format)
    else:
        sys.stdout.buffer.writelines(encode_chunks([table], format))
        sys.stdout.buffer.flush()
