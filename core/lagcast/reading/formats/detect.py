"""Telling the format. The bytes decide, since clients often send a wrong type or none."""

import codecs
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import pyarrow as pa

from lagcast.reading.formats.delimited import delimited_pieces
from lagcast.reading.formats.parquet import arrow_pieces, parquet_pieces
from lagcast.reading.formats.records import array_pieces, line_pieces
from lagcast.reading.formats.source import ByteSource, spooled
from lagcast.reading.formats.workbook import workbook_pieces
from lagcast.reading.options import ReadOptions
from lagcast.reading.table import Piece, check_rows, check_shape
from lagcast_core.errors import InputError

Content: TypeAlias = bytes | Path | pa.Table
FORMATS = "CSV, TSV, JSON, JSON Lines, Parquet or xlsx, gzipped or not"
WRAPPED = re.compile(rb"(```)|/[/*][^\n]*\s+[\[{]")
UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an xls or password-protected workbook",
    b"ARROW1": "an Arrow file",
    b"\x89PNG": "a picture, not a table",
    b"\xff\xd8\xff": "a picture, not a table",
    b"GIF8": "a picture, not a table",
    b"%PDF": "a PDF file",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh9": "compressed with bzip2",
    b"<?xml": "XML",
    b"<!DOCTYPE": "a web page",
}


@dataclass(frozen=True)
class TableReader:
    source: ByteSource | pa.Table
    label: str  # the content type or the file's endings
    options: ReadOptions
    key: tuple[str, ...]  # names by which to know the header row
    usual_encoding: str | None

    def pieces(self, progress: Callable[[float], None] | None = None) -> Iterator[Piece]:
        for piece, share in self._read():
            if isinstance(self.source, ByteSource) and self.source.limited and len(piece.rows):
                check_rows(piece.rows[-1])
                check_shape(int(piece.rows[-1]), len(piece.columns))
            yield piece
            if progress:
                progress(share)

    def _read(self) -> Iterator[tuple[Piece, float]]:
        if not isinstance(self.source, ByteSource):
            return arrow_pieces(self.source)
        head = self.source.head(4096)
        start = head.removeprefix(codecs.BOM_UTF8).lstrip()[:1]
        if not start and len(head) < 4096:
            raise InputError(f"the input is empty; expected {FORMATS}")
        if self.label.startswith("multipart/"):
            raise InputError("send the file itself, not a form; with curl, --data-binary @FILE")
        if head.startswith(b"PAR1") and (b"\0" in head or "csv" not in self.label):
            return parquet_pieces(self.source)
        if head.startswith(b"PK\3\4"):
            return workbook_pieces(self.source, self.options, self.key)
        if wrapping := WRAPPED.match(head):
            cause = "a Markdown fence" if wrapping[1] else "a comment, which JSON may not have"
            raise InputError(f"the input begins with {cause}; remove it")
        if start == b"{":
            return line_pieces(self.source)
        if (start == b"[" and "csv" not in self.label) or "json" in self.label:
            return array_pieces(self.source)
        if "parquet" in self.label:
            raise InputError("the input is not Parquet: it does not begin with PAR1")
        for magic, what in UNSUPPORTED.items():
            if head.startswith(magic):
                raise InputError(f"the input is {what}; expected {FORMATS}")
        return delimited_pieces(self.source, self.options, self.key, self.usual_encoding)


@contextmanager
def open_table(
    content: Content,
    content_type: str | None,
    options: ReadOptions,
    key: tuple[str, ...],
    usual_encoding: str | None = None,
) -> Iterator[TableReader]:
    with ExitStack() as stack:
        if isinstance(content, Path):
            content_type = Path(content.name.lower().removesuffix(".gz")).suffix
            if not content.is_file():  # a pipe can be read only once
                content = stack.enter_context(spooled(stack.enter_context(content.open("rb"))))
        source = content if isinstance(content, pa.Table) else ByteSource(content)
        yield TableReader(source, (content_type or "").lower(), options, key, usual_encoding)
