"""Small streams with a known shape, and short ways to ask for them."""

from datetime import UTC, datetime, timedelta

import numpy as np

START = datetime(2024, 1, 1, tzinfo=UTC)
LEVELS = {"a": 10.0, "b": 20.0, "c": 30.0, "d": 40.0}
CSV = {"Accept": "text/csv"}
PARQUET = {"Accept": "application/vnd.apache.parquet"}


def hour(step):
    return f"{START + timedelta(hours=step):%Y-%m-%dT%H:%M:%SZ}"


def reading(step, location="a", value=1.0, variable="x"):
    return {"time": hour(step), "location": location, "variable": variable, "value": value}


def field(steps=300):
    """A daily cycle, a slow wave that all locations share, and noise. `y` is `x` plus 100."""
    rng = np.random.default_rng(0)
    rows, shared = [], 0.0
    for step in range(steps):
        shared = 0.9 * shared + rng.normal()
        for location, level in LEVELS.items():
            expected = level + 3 * np.sin(step * np.pi / 12) + shared
            for variable, offset in (("x", 0), ("y", 100)):
                value = float(expected + offset + rng.normal(scale=0.3))
                rows.append(reading(step, location, value, variable))
    return rows


class Stream:
    """Each call checks the status, and gives the JSON answer."""

    def __init__(self, server, name):
        self.http, self.name, self.path = server.http, name, f"/v1/streams/{name}"

    def send(self, method, route="", json=None, *, status=200, headers=None, content=None, **query):
        response = self.http.request(
            method, self.path + route, json=json, params=query, headers=headers, content=content
        )
        assert response.status_code == status, response.text
        if status >= 400:
            assert response.headers["content-type"] == "application/problem+json"
            assert response.json()["status"] == status
        return response.json() if response.content else None

    def get(self, route="", **more):
        return self.send("GET", route, **more)

    def put(self, json, route="", **more):
        return self.send("PUT", route, json, **more)

    def observe(self, rows=None, **more):
        return self.send("POST", "/observations", rows, **more)

    def refit(self, **more):
        return self.send("POST", "/refit", **more)


def column(rows, name):
    return [row[name] for row in rows]
