"""A window that has followed a stream through anything equals one built afresh."""

import numpy as np
import pytest

from lagcast_core.observations import Observations
from lagcast_core.window import arrangement, origin, sample
from lagcast_core.window.steps import HOUR, MINUTE
from tests.support.windows import Feed, assert_same_window, ns, series


@pytest.fixture(autouse=True)
def short_memories(monkeypatch):
    """So that a few hundred steps are enough to forget steps and series, and to need them again."""
    for module, name, value in [
        (sample, "ROWS", 300),
        (sample, "STEPS", 32),
        (origin, "LOOK_BACK", 70),
        (arrangement, "STOPPED_SERIES", 3),
        (arrangement, "STOPPED_CELLS", 0),
    ]:
        monkeypatch.setattr(module, name, value)


class Fleet:
    """Hosts that come, go, return and lose their clocks, at a pace that changes."""

    def __init__(self, random):
        self.random, self.clock = random, self.pick("utc", "utc", "steps", random=random)
        self.unit = 1 if self.clock == "steps" else self.pick(MINUTE, HOUR, random=random)
        self.time = 0 if self.clock == "steps" else ns("2024-10-24")
        self.pace, self.counts = 1, random.random() < 0.3
        self.jitter = self.unit // 60 * (random.random() < 0.2)
        self.hosts = dict.fromkeys(range(random.integers(1, 9)), 0)  # and each one's clock error
        self.gone, self.named = [], len(self.hosts)
        self.coded = self.named % 2  # whether some readings are a code for missing

    @staticmethod
    def pick(*choices, random):
        return choices[random.integers(len(choices))]

    def settings(self):
        def sometimes(chance, *choices):
            return (
                self.pick(*choices, random=self.random) if self.random.random() < chance else None
            )

        steps = ("2", "3") if self.clock == "steps" else ("2h", "5min")
        return {
            "window": sometimes(0.6, 2, 20, 60),
            "retention": sometimes(0.4, 10, 80),
            "step": sometimes(0.3, *steps),
            "aggregate": sometimes(0.3, "sum", "last", "max"),
            "kind": sometimes(0.15, "events"),
            "absent": sometimes(0.15, "zero"),
            "known_ahead": sometimes(0.3, ["w"]),
            "timezone": sometimes(0.3, "Europe/Berlin"),
            "max_cells": sometimes(0.3, 3000) or 10**7,
            "max_series": sometimes(0.3, 12) or 1000,
        }

    def rows(self, times, hosts):
        random = self.random
        time, host, variable = (a.ravel() for a in np.meshgrid(times, hosts, range(3)))
        time = time + np.array([self.hosts.get(one, 0) for one in host], np.int64)
        time += random.integers(-self.jitter, self.jitter + 1, len(time))
        # Sixteenths add up exactly, in whichever order events of one instant are read.
        value = random.integers(1, 4, len(time)) + (not self.counts) * random.integers(16) / 16
        value[(time // self.unit + host + self.named) % 9 < self.coded] = -999
        names = tuple(f"h{number}" for number in range(self.named))
        codes = host.astype(np.int32), variable.astype(np.int32)
        rows = Observations(self.clock, time, *codes, value, names, tuple("uvw"))
        sent = ((host + variable) % 4 > 0) & (random.random(len(time)) < 1 - 0.6 * self.counts)
        return rows.take(sent).trimmed()

    def advance(self):
        times = self.time + self.pace * self.unit * np.arange(1, self.random.integers(2, 40))
        self.time = int(times[-1])
        return self.rows(times, list(self.hosts))

    def act(self, feed):
        random, hosts = self.random, self.hosts
        some = [host for host in hosts if random.random() < 0.5]
        far = self.unit * self.pick(3, 30, 200, 10**5, random=random)
        match random.integers(16):
            case 0 | 1 | 2:
                for host in some:
                    hosts[self.named] = hosts.pop(host)
                    self.named += 1
                self.gone += some
            case 3 if len(some) < len(hosts):
                self.gone += [host for host in some if hosts.pop(host) is not None]
            case 4 if self.gone:
                hosts[self.pick(*self.gone, random=random)] = 0
            case 5 if some:
                hosts[some[0]] = 0 if hosts[some[0]] else far * self.pick(1, 1, -1, random=random)
            case 6:
                self.time += far % (1000 * self.unit)
            case 7:
                self.pace = self.pick(1, 5, random=random)
            case 8:
                return feed.send(self.rows([self.time + far], some))
            case 9:
                late = self.time - self.unit * random.integers(300, size=5)
                return feed.send(self.rows(late, some + self.gone[:2]))
            case 10:
                return feed.end(self.rows([self.time + 1], some))
            case 11 | 12 if (floor := feed.window.retention_floor()) is not None:
                return feed.expire(floor + self.pick(0, 0, 1, 2 * self.unit, far, random=random))
        rows = self.advance()
        for part in np.array_split(random.permutation(len(rows)), random.integers(1, 3)):
            feed.send(rows.take(part))
        if random.random() < 0.1:
            feed.window.update(rows)  # as when a reader has already seen it in the store


# In the last five, a location's inputs come back after a gap that is longer than the window.
@pytest.mark.parametrize("seed", [*range(60), 113, 147, 222, 236, 313])
def test_a_live_window_equals_a_rebuilt_one(seed):
    fleet = Fleet(np.random.default_rng(seed))
    lead = fleet.unit * fleet.pick(0, 0, -50, 10**5, random=fleet.random)
    feed = Feed(now=lambda: fleet.time + lead, **fleet.settings())
    for _ in range(30):
        fleet.act(feed)
        feed.window.mark_ends(feed.ends)  # the clock may have moved with no rows
        assert_same_window(feed.window, feed.rebuilt())


@pytest.mark.parametrize("seed", range(12))
def test_so_does_one_whose_senders_lag_each_other_and_correct_their_rows(seed):
    """Whether a silent series is between uploads rests on the order in which all rows came."""
    random = np.random.default_rng(seed)
    feed, clocks = Feed(step="1", window=60), np.zeros(4, int)
    for _ in range(120):
        sender = random.choice(4, p=[0.3, 0.3, 0.2, 0.2])
        clocks[sender] += 10
        reach = random.choice([10, 10, 10, clocks[sender]])
        times = clocks[sender] - random.integers(reach, size=(3, random.choice([1, 3, 30])))
        rows = [series(at, location=f"{sender}-{n}", clock="steps") for n, at in enumerate(times)]
        feed.send(Observations.concat(rows[: random.integers(1, 4)]))
        assert_same_window(feed.window, feed.rebuilt())
