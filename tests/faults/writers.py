"""Writers that remember what was acknowledged, and the check that the store holds just that."""

import io
import random
import time
from collections import Counter
from contextlib import suppress

import httpx
import pyarrow.parquet as pq

REQUEST_ROWS = (1, 5, 20, 200)


class Writer:
    """Posts to locations of its own, so that it alone knows what they must hold."""

    def __init__(self, url, number, seed, pause=0):
        self.rng = random.Random(f"{seed}/{number}")
        self.stream = "events" if number % 3 == 2 else "readings"
        self.url = f"{url}/v1/streams/{self.stream}/observations"
        self.name = f"w{number}"
        self.held = {}  # what identifies a row -> the row
        self.abandoned = []  # requests that got no answer and were not retried
        self.counts, self.pause = Counter(), pause

    def run(self, stop):
        with httpx.Client(timeout=120, trust_env=False) as http:
            while not stop.wait(self.pause):
                self.counts["requests"] += 1
                if self.rng.random() < 0.2:
                    self._post_once(http)
                else:
                    self._post_until_acknowledged(http)

    def _post_until_acknowledged(self, http):
        rng, now = self.rng, self.counts["requests"] * 10
        reach = rng.choice([10, 10, 10, now])  # mostly new steps, at times late corrections
        rows = [
            (now - rng.randrange(reach), f"{self.name}-{rng.randrange(4)}", rng.random())
            for _ in range(rng.choice(REQUEST_ROWS))
        ]
        deadline = time.monotonic() + 300
        while (answer := self._post(http, rows)) is None:
            assert time.monotonic() < deadline, "the service did not come back"
            self.counts["retries"] += 1
            time.sleep(0.2)
        expected = len(rows), self._hold(rows)
        assert (answer["accepted"], answer["replaced"]) == expected, (answer, expected)

    def _post_once(self, http):
        now = self.counts["requests"] * 10
        rows = [(now - back, f"{self.name}-once", self.rng.random()) for back in range(10)]
        if self._post(http, rows) is None:
            self.abandoned.append(rows)
        else:
            self._hold(rows)

    def _post(self, http, rows):
        body = [{"time": t, "location": location, "value": v} for t, location, v in rows]
        key = f"{self.name}-{self.counts['requests']}"
        with suppress(httpx.TransportError):
            response = http.post(self.url, json=body, headers={"Idempotency-Key": key})
            if response.status_code != 503:
                return response.raise_for_status().json()
            assert "Retry-After" in response.headers

    def _hold(self, rows):
        """Note acknowledged rows, and count those that replace one."""
        before = len(self.held)
        self.held.update((row if self.stream == "events" else row[:2], row) for row in rows)
        self.counts["acknowledged rows"] += len(rows)
        return len(rows) - (len(self.held) - before)


def check_rows(http, stream, writers):
    accept = {"Accept": "application/vnd.apache.parquet"}
    response = http.get(f"/v1/streams/{stream}/observations", headers=accept).raise_for_status()
    table = pq.read_table(io.BytesIO(response.content), columns=["time", "location", "value"])
    rows = set(zip(*table.to_pydict().values(), strict=True))
    assert len(rows) == len(table), "a row is stored twice"
    expected = {row for writer in writers for row in writer.held.values()}
    assert not expected - rows, f"{len(expected - rows)} acknowledged rows are lost or changed"
    for request in (request for writer in writers for request in writer.abandoned):
        assert rows.issuperset(request) or rows.isdisjoint(request), "a request is half stored"
        rows.difference_update(request)
    assert rows == expected, "rows are stored that were replaced, or never sent"
