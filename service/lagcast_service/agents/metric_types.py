"""Which Prometheus metrics are counters. Samples do not say, and metadata comes a minute later."""

from collections.abc import Collection, Iterable
from itertools import islice

import msgspec

from lagcast.limits import MAX_COLUMNS, MAX_ID_LENGTH

SIBLINGS = {"_count": "_sum", "_sum": "_count"}
# A name that ends in its unit follows the convention, by which a counter's would end in `_total`.
UNITS = ("_bytes", "_seconds", "_ratio", "_percent", "_celsius", "_volts", "_amperes", "_watts")


class MetricTypes(msgspec.Struct):
    """Whether each metric is a counter: as taken at its first sample, and as metadata states."""

    taken: dict[str, bool] = {}
    stated: dict[str, bool] = {}

    def learn(self, names: Collection[str], types: Iterable[tuple[str, str]]) -> None:
        for family, kind in types:
            if kind == "gauge":
                self.stated[family] = False
            elif kind != "counter":
                for ending in ("_bucket", "_count", "_sum"):
                    self.stated[family + ending] = kind != "gaugehistogram"
            else:
                self.stated.setdefault(family, True)
        for name in names:
            if name not in self.taken:
                stated = self._stated(name, names)
                self.taken[name] = self._named_as_counter(name, names) if stated is None else stated

    def variable(self, name: str) -> tuple[str, bool]:
        """The metric's variable, and whether it is a counter.

        Where metadata overrules the name, a new variable begins, so none mixes rates and values.
        """
        stated = self._stated(name)
        counter = self.taken[name] if stated is None else stated
        ending = "" if counter == self.taken[name] else ":rate" if counter else ":value"
        return name + ending, counter

    def doubts(self, name: str) -> bool:
        """Whether it is a counter only by metadata that may be about another metric."""
        return self.variable(name)[1] and not name.endswith(("_total", "_bucket", *SIBLINGS))

    def encode(self) -> bytes:
        def bounded(kinds: dict[str, bool]) -> dict[str, bool]:
            short = (item for item in kinds.items() if len(item[0]) <= MAX_ID_LENGTH)
            return dict(islice(short, MAX_COLUMNS))

        return msgspec.json.encode(MetricTypes(bounded(self.taken), bounded(self.stated)))

    def _stated(self, name: str, names: Collection[str] = ()) -> bool | None:
        """OpenMetrics calls the family of x_total `x`, so its type may not be that of a gauge x."""
        stated, total = self.stated.get(name), f"{name}_total"
        if stated and (name.endswith(UNITS) or total in self.taken or total in names):
            return False
        return stated

    def _named_as_counter(self, name: str, names: Collection[str]) -> bool:
        # A lone x_count, such as a count of threads, is usually a gauge.
        for ending, other in SIBLINGS.items():
            if name.endswith(ending):
                stem = name.removesuffix(ending)
                family = (stem + other, f"{stem}_bucket")
                return any(sibling in names or sibling in self.taken for sibling in family)
        return name.endswith(("_total", "_bucket"))
