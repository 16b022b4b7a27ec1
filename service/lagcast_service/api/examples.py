"""The OpenAPI page's examples. Post the observations first, and the others work on them."""

import math
from typing import Any

from lagcast.tables import MEDIA_TYPES

STREAM = "example"

OBSERVATIONS = [
    {
        "time": f"2024-05-{1 + hour // 24:02}T{hour % 24:02}:00:00Z",
        "location": location,
        "temperature": round(
            level - 5 * math.cos((hour - 3) * math.pi / 12) + math.sin(hour**2), 1
        ),
    }
    for hour in range(96)
    for location, level in (("harbour", 14), ("airport", 16))
]
ASSUMED = [{"time": "2024-05-05T00:00:00Z", "location": "harbour", "temperature": 15.0}]
LOCATIONS = [
    {"location": "harbour", "latitude": 53.54, "longitude": 9.97, "district": "south"},
    {"location": "airport", "latitude": 53.63, "longitude": 9.99, "district": "north"},
]
EXCLUSIONS = [{"from": "2024-05-02", "to": "2024-05-02", "location": "harbour", "note": "repairs"}]
# Route -> the parameters that it cannot do without.
PARAMETERS: dict[str, dict[str, Any]] = {
    "retire": {"location": ["airport"]},
    "crossing": {"above": 20},
    "put_plan": {"plan": "vendor"},
    **{name: {"plan": "daily"} for name in ("publish", "editions", "override", "overrides")},
}
EDGES = [{"source": "harbour", "target": "airport", "weight": 1.0}]


def _json_body(schema: str, example: dict[str, Any]) -> dict[str, Any]:
    about = {"schema": {"$ref": f"#/components/schemas/{schema}"}, "example": example}
    return {"requestBody": {"content": {MEDIA_TYPES["json"]: about}}}


SETTINGS_BODY = _json_body("Settings", {"horizon": "12h", "bounds": {"temperature": [-50, 60]}})
OVERRIDE_BODY = _json_body("OverrideRequest", {"location": "harbour", "factor": 1.1, "note": "fog"})


def table_body(example: list[dict[str, Any]]) -> dict[str, Any]:
    """The `openapi_extra` of a route that reads a table in any format from its body."""
    lines = [list(example[0]), *(list(row.values()) for row in example)]
    csv = "".join(",".join(map(str, line)) + "\n" for line in lines)
    rows = {"type": "array", "items": {"type": "object"}}
    content = {
        MEDIA_TYPES["json"]: {"schema": rows, "example": example},
        MEDIA_TYPES["csv"]: {"schema": {"type": "string"}, "example": csv},
        MEDIA_TYPES["parquet"]: {"schema": {"type": "string", "format": "binary"}},
    }
    return {"requestBody": {"required": True, "content": content}}
