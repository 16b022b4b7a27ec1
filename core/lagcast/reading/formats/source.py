"""Bytes that can be read more than once, gzipped or not."""

import gzip
import io
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from lagcast.limits import MAX_DECOMPRESSED_BYTES, MIB
from lagcast_core.errors import InputError, LimitError

GZIP = b"\x1f\x8b"


def gunzip(body: bytes) -> bytes:
    """A request's body without its gzip layers: the file's own, and the transfer's."""
    for _ in range(2):
        if body.startswith(GZIP):
            with _gzip_errors(), gzip.GzipFile(fileobj=io.BytesIO(body)) as stream:
                blocks, size = [], 0
                while block := stream.read(MIB):
                    size += len(block)
                    check_decompressed(size)
                    blocks.append(block)
                body = b"".join(blocks)
    return body


def check_decompressed(size: int) -> None:
    if size > MAX_DECOMPRESSED_BYTES:
        limit = MAX_DECOMPRESSED_BYTES // MIB
        raise LimitError(f"the data unpacks to more than {limit} MiB; send it in parts")


class ByteSource:
    """A request's body, to which limits apply, or a file."""

    def __init__(self, content: bytes | Path) -> None:
        self.content = gunzip(content) if isinstance(content, bytes) else content
        self.limited = isinstance(content, bytes)
        if isinstance(self.content, bytes):
            self.size, self.gzipped = len(self.content), False
        else:
            with self.content.open("rb") as file:
                self.size, self.gzipped = self.content.stat().st_size, file.read(2) == GZIP

    @contextmanager
    def open(self) -> Iterator[tuple[BinaryIO, BinaryIO]]:
        """The unpacked bytes, and the file beneath them, whose position shows the progress."""
        content = self.content
        with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as file:
            if not self.gzipped:
                yield file, file
                return
            with _gzip_errors(), gzip.GzipFile(fileobj=file) as stream:
                yield cast(BinaryIO, stream), file

    def head(self, size: int) -> bytes:
        with self.open() as (stream, _):
            return stream.read(size)

    @contextmanager
    def seekable(self) -> Iterator[BinaryIO]:
        """The unpacked bytes, for readers that jump about."""
        with self.open() as (stream, _):
            if not self.gzipped:
                yield stream
                return
            with spooled(stream) as path, path.open("rb") as file:
                yield file


@contextmanager
def spooled(stream: BinaryIO) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="lagcast-") as folder:
        path = Path(folder, "table")
        with path.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        yield path


@contextmanager
def _gzip_errors() -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"the gzip data is damaged or cut short: {error}") from error
