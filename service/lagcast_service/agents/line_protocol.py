"""InfluxDB's line protocol: `measurement,tag=a field=1.5,count=2i,note="text" 1704067200`."""

import io
import re
from collections.abc import Iterator
from typing import Literal

from lagcast.limits import MAX_AGENT_VALUES
from lagcast.reading.table import check_rows, shown
from lagcast.reading.times.numeric import UNIX_FROM
from lagcast.reading.times.span import NANOSECONDS
from lagcast_service.agents.readings import Readings, Tags

Precision = Literal["ns", "us", "ms", "s"]

_KEY = rb"(?:[^ ,=\\]++|\\[ ,=]?)++"
_NAME = rb"(?:[^ ,\\]++|\\[ ,]?)++"
_IN_STRING = rb'(?:[^"\\]++|\\.)*+'
_NUMBER = rb"[-+]?(?:\d++(?:\.\d*+)?|\.\d++)(?:[eE][-+]?\d++)?"
_VALUE = rb'(%b)(?:(?<=\d)[iu])?|(?i:(t)(?:rue)?|(f)(?:alse)?)|"%b"' % (_NUMBER, _IN_STRING)
_FIELDS = re.compile(rb"((?:[^ ,=\\]++|\\.)++)=(?:%b)" % _VALUE, re.DOTALL)
_TAGS = re.compile(rb",(%b)=(%b)" % (_KEY, _NAME))
# Without their groups, which Python 3.11 can get wrong within a possessive repeat.
_TAG, _FIELD = (re.sub(rb"\((?!\?)", b"(?:", each.pattern) for each in (_TAGS, _FIELDS))
_POINT = re.compile(
    rb"(%b)((?:%b)*+) \s*+(%b(?:,%b)*+)(?:\s++(-?\d{1,19}))?" % (_NAME, _TAG, _FIELD, _FIELD),
    re.DOTALL,
)
_MALFORMED = "expected measurement,tag=text field=value time, with numbers, booleans or quoted text"

# A line that ends inside a string field, and a line that ends such a field without opening one.
_OPEN_FIELDS = rb'(?:[^"\\]|\\.|(?<==)"%b")*+(?<==)"%b' % (_IN_STRING, _IN_STRING)
_OPENS_STRING = re.compile(rb"(?:[^ \\]|\\.)++ " + _OPEN_FIELDS, re.DOTALL)
_STAYS_OPEN = re.compile(_IN_STRING + rb'(?:"%b)?' % _OPEN_FIELDS, re.DOTALL)
_MOST_LINES_IN_A_STRING = 100


def read_lines(text: bytes, precision: Precision, now: int) -> Readings:
    """Tags make the location and `measurement.field` the variable. Text fields are left out."""
    readings, tags, variables = Readings(), Tagging(), _Variables()
    for number, line in _lines(text):
        try:
            if not (point := _POINT.fullmatch(line)):
                raise ValueError(_MALFORMED)
            measurement, tag_set, fields, stamp = point.groups()
            time = now if stamp is None else time_of(int(stamp), precision)
            location = tags[tag_set]
            values = {
                variables[measurement, key]: float(digits or bool(true))
                for key, digits, true, false in _FIELDS.findall(fields)
                if digits or true or false  # so a text may be in any encoding
            }
        except ValueError as error:
            cause = "a name is not UTF-8" if isinstance(error, UnicodeDecodeError) else error
            readings.dropped.add(f"line {number}, {shown(line.decode(errors='replace'))}: {cause}")
            continue
        for variable, value in values.items():
            if fault := readings.add(location, variable, time, value):
                readings.dropped.add(f"line {number}, field {shown(variable)}: {fault}")
    return readings


class Tagging(dict[bytes, Tags]):
    """Lines repeat their tags and field names, so each is read once."""

    def __missing__(self, text: bytes) -> Tags:
        tags = {_name(key): _name(value) for key, value in _TAGS.findall(text)}
        return self.setdefault(text, tuple(tags.items()))


class _Variables(dict[tuple[bytes, bytes], str]):
    def __missing__(self, names: tuple[bytes, bytes]) -> str:
        measurement, field = names
        return self.setdefault(names, f"{_name(measurement, b' ,')}.{_name(field)}")


def _name(text: bytes, escaped: bytes = b" ,=") -> str:
    return (re.sub(rb"\\([%b])" % escaped, rb"\1", text) if b"\\" in text else text).decode()


def time_of(stamp: int, precision: Precision) -> int:
    time = stamp * NANOSECONDS[precision]
    if stamp >= UNIX_FROM and time < 10**16:
        raise ValueError(
            f"with precision={precision}, {stamp} is early in 1970; state the precision"
        )
    return time


def _lines(body: bytes) -> Iterator[tuple[int, bytes]]:
    """Numbered lines but for comments. One with a line break in a string counts as its first."""
    stream, number = io.BytesIO(body), 0
    while line := stream.readline():
        number += 1
        check_rows(number, "lines", MAX_AGENT_VALUES)
        if line.lstrip().startswith(b"#"):
            continue
        parts = [line]
        if b'="' in line and _OPENS_STRING.fullmatch(line):
            start = stream.tell()
            while len(parts) < _MOST_LINES_IN_A_STRING and (more := stream.readline()):
                parts.append(more)
                if not _STAYS_OPEN.fullmatch(more):
                    break
            if not _POINT.fullmatch(b"".join(parts).strip()):  # never closed: those are points
                parts = [line]
                stream.seek(start)
        if text := b"".join(parts).strip():
            yield number, text
        number += len(parts) - 1
