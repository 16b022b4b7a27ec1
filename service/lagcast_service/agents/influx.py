"""InfluxDB's line protocol."""

import io
import re
from collections.abc import Iterator
from typing import Literal

from line_protocol_parser import LineFormatError, parse_line

from lagcast.limits import MAX_AGENT_VALUES
from lagcast.reading.formats.source import gunzip
from lagcast.reading.table import check_rows, shown
from lagcast.reading.times.numeric import UNIX_FROM
from lagcast.reading.times.span import NANOSECONDS
from lagcast_service.agents.readings import Readings

Precision = Literal["ns", "us", "ms", "s"]

# A line that ends inside a string field, and a line that ends such a field without opening one.
IN_STRING = rb'(?:[^"\\]|\\.)*+'
OPEN_FIELDS = rb'(?:[^"\\]|\\.|(?<==)"' + IN_STRING + rb'")*+(?<==)"' + IN_STRING
OPENS_STRING = re.compile(rb"(?:[^ \\]|\\.)++ " + OPEN_FIELDS, re.DOTALL)
STAYS_OPEN = re.compile(IN_STRING + rb'(?:"' + OPEN_FIELDS + rb")?", re.DOTALL)
MOST_LINES_IN_A_STRING = 100


def read_lines(body: bytes, precision: Precision, now: int) -> Readings:
    """Tags make the location and `measurement.field` the variable. Text fields are left out."""
    readings = Readings()
    for number, line in _lines(gunzip(body)):
        try:
            point = parse_line(line)
        except (LineFormatError, UnicodeDecodeError) as error:
            cause = str(error).rstrip(".").lower()
            readings.dropped.add(f"line {number}, {shown(line.decode(errors='replace'))}: {cause}")
            continue
        if point is None:
            continue
        stamp = point["time"]
        time = now if stamp is None else stamp * NANOSECONDS[precision]
        if stamp is not None and stamp >= UNIX_FROM and time < 10**16:
            cause = f"with precision={precision}, {stamp} is early in 1970; state the precision"
            readings.dropped.add(f"line {number}: {cause}")
            continue
        tags = tuple(point["tags"].items())
        for name, value in point["fields"].items():
            if not isinstance(value, str):
                variable = f"{point['measurement']}.{name}"
                if fault := readings.add(tags, variable, time, float(value)):
                    readings.dropped.add(f"line {number}, field {shown(name)}: {fault}")
    return readings


def _lines(body: bytes) -> Iterator[tuple[int, bytes]]:
    """Numbered lines, where one with a line break in a string field counts as its first."""
    stream, number = io.BytesIO(body), 0
    while line := stream.readline():
        number += 1
        check_rows(number, "lines", MAX_AGENT_VALUES)
        parts = [line]
        if b'="' in line and OPENS_STRING.fullmatch(line):
            start = stream.tell()
            while len(parts) < MOST_LINES_IN_A_STRING and (more := stream.readline()):
                parts.append(more)
                if not STAYS_OPEN.fullmatch(more):
                    break
            if not _parses(b"".join(parts)):  # never closed: the next lines are points
                parts = [line]
                stream.seek(start)
        if text := b"".join(parts).strip():
            yield number, text
        number += len(parts) - 1


def _parses(line: bytes) -> bool:
    try:
        parse_line(line.strip())
    except (LineFormatError, UnicodeDecodeError):
        return False
    return True
