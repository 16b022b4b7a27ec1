"""Observations as plain rows, and small tables to read."""

import io
import json
import math
import random
from datetime import UTC, datetime, timedelta

import openpyxl
import pytest
from prometheus_client.parser import text_string_to_metric_families

from lagcast.reading import ReadOptions, Target, read_whole
from lagcast_core.errors import InputError


def rows_of(*batches):
    """Sorted (time, location, variable, value), with times as UTC text without the Z."""
    return sorted(
        (spelled(int(time), rows.clock), rows.locations[at], rows.variables[what], float(value))
        for rows in (batch.observations for batch in batches)
        for time, at, what, value in zip(
            rows.time, rows.location, rows.variable, rows.value, strict=True
        )
    )


def spelled(time, clock):
    if clock == "steps":
        return time
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=time // 1000)
    return moment.replace(tzinfo=None).isoformat()


def read(
    content,
    timezone="UTC",
    events=False,
    content_type=None,
    known_ahead=(),
    schemas=(),
    held=(),
    **options,
):
    if isinstance(content, list | dict):
        content = json.dumps(content)
    body = content.encode() if isinstance(content, str) else content
    target = Target(timezone, events, known_ahead, schemas, {}, lambda: held)
    return read_whole(body, content_type, ReadOptions(**options), target)


def read_arrow(table, timezone="UTC"):
    return read_whole(table, None, ReadOptions(), Target(timezone))


def rows(content, **options):
    return rows_of(read(content, **options))


def refusal(content, kind=InputError, **options):
    with pytest.raises(kind) as caught:
        read(content, **options)
    return caught.value


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, table in sheets.items():
        sheet = book.create_sheet(name)
        for row in table:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def stored(server, stream, **filters):
    """A stream's observations as sorted (time, location, variable, value)."""
    answer = server.http.get(f"/v1/streams/{stream}/observations", params=filters)
    columns = ("time", "location", "variable", "value")
    return sorted(tuple(map(row.get, columns)) for row in answer.raise_for_status().json())


def hourly_rows(levels, steps=300):
    """From 2024-01-01, a daily cycle plus noise around each location's level."""
    noise = random.Random(0)
    return [
        {
            "time": f"{datetime(2024, 1, 1) + timedelta(hours=step):%Y-%m-%dT%H:%M:%SZ}",
            "location": location,
            "value": round(level + math.sin(step * math.tau / 24) + noise.gauss(0, 0.1), 4),
        }
        for step in range(steps)
        for location, level in levels.items()
    ]


def scrape(server, stream, **parameters):
    answer = server.http.get(f"/v1/streams/{stream}/gauges", params=parameters)
    assert answer.headers["content-type"].startswith("text/plain"), answer.text
    return [s for family in text_string_to_metric_families(answer.text) for s in family.samples]
