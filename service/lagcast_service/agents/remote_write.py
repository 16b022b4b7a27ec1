"""The body of a Prometheus remote write request, version 1.0."""

import math
import struct
from dataclasses import dataclass
from functools import cache
from typing import Any

import pyarrow as pa
from google.protobuf import descriptor_pb2, message_factory, text_format
from google.protobuf.message import DecodeError

from lagcast.limits import MAX_REMOTE_WRITE_BYTES, MIB
from lagcast_core.errors import InputError, LimitError
from lagcast_service.agents.readings import Dropped, Tags

# The fields that matter here. Protobuf skips the others: exemplars, help texts and units.
SCHEMA = """
name: "remote_write.proto" syntax: "proto3"
message_type { name: "Request"
  field { name: "series" number: 1 label: LABEL_REPEATED type: TYPE_BYTES }
  field { name: "metadata" number: 3 label: LABEL_REPEATED type_name: "Metadata" } }
message_type { name: "Series"
  field { name: "labels" number: 1 label: LABEL_REPEATED type_name: "Label" }
  field { name: "samples" number: 2 label: LABEL_REPEATED type_name: "Sample" }
  field { name: "histograms" number: 4 label: LABEL_REPEATED type: TYPE_BYTES } }
message_type { name: "Label"
  field { name: "name" number: 1 type: TYPE_STRING }
  field { name: "value" number: 2 type: TYPE_STRING } }
message_type { name: "Sample"
  field { name: "value" number: 1 type: TYPE_DOUBLE }
  field { name: "timestamp" number: 2 type: TYPE_INT64 } }
message_type { name: "Metadata"
  field { name: "type" number: 1 type: TYPE_INT32 }
  field { name: "family" number: 2 type: TYPE_STRING } }
"""
TYPES = {1: "counter", 2: "gauge", 3: "histogram", 4: "gaugehistogram", 5: "summary"}

STALE = bytes.fromhex("7ff0000000000002")  # the NaN that says a series has ended

Sample = tuple[int, float]  # milliseconds since 1970, and the value


@dataclass(frozen=True)
class Write:
    series: dict[tuple[str, Tags], list[Sample]]  # by metric name and its other labels
    stale: dict[tuple[str, Tags], int]  # the time of each one's newest stale marker
    types: list[tuple[str, str]]  # metric family and its type
    dropped: Dropped


@cache
def messages() -> dict[str, Any]:
    file = text_format.Parse(SCHEMA, descriptor_pb2.FileDescriptorProto())
    return message_factory.GetMessages([file])


def unpacked_size(body: bytes) -> int:
    """Snappy's data begins with it: up to five bytes of seven bits each, the lowest first."""
    size = 0
    for place, byte in enumerate(body[:5]):
        size |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            break
    return size


def read_write(body: bytes) -> Write:
    """NaN is left out: not observed."""
    if (size := unpacked_size(body)) > MAX_REMOTE_WRITE_BYTES:
        raise LimitError(
            f"the request unpacks to more than {MAX_REMOTE_WRITE_BYTES // MIB} MiB; "
            "lower max_samples_per_send"
        )
    try:
        unpacked = pa.decompress(body, size, "snappy", asbytes=True)
        request = messages()["Request"].FromString(unpacked)
    except (OSError, DecodeError) as error:
        raise InputError(f"the body is not a snappy-compressed WriteRequest: {error}") from error
    types = [(entry.family, TYPES[entry.type]) for entry in request.metadata if entry.type in TYPES]
    write = Write({}, {}, types, Dropped())
    for number, encoded in enumerate(request.series, 1):
        if encoded and (fault := _add_series(write, encoded)):
            write.dropped.add(f"series {number}: {fault}")
    return write


def _add_series(write: Write, encoded: bytes) -> str | None:
    try:
        series = messages()["Series"].FromString(encoded)
    except DecodeError:
        return "it is damaged, or a label is not UTF-8"
    labels = {label.name: label.value for label in series.labels if label.value}
    if not (name := labels.pop("__name__", None)):
        return "it has no __name__"
    key = name, tuple(sorted(labels.items()))
    for sample in series.samples:
        if not math.isnan(sample.value):
            write.series.setdefault(key, []).append((sample.timestamp, sample.value))
        elif struct.pack(">d", sample.value) == STALE:
            write.stale[key] = max(sample.timestamp, write.stale.get(key, sample.timestamp))
    return "native histograms are not supported" if series.histograms else None
