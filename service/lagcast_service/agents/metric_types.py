"""Which Prometheus metrics are counters. Samples do not say, and metadata comes a minute later."""

from collections.abc import Collection, Iterable
from itertools import islice

import msgspec

from lagcast.limits import MAX_COLUMNS, MAX_ID_LENGTH

SIBLINGS = {"_count": "_sum", "_sum": "_count"}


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
            elif f"{family}_total" not in self.taken and f"{family}_total" not in names:
                # OpenMetrics calls the family of x_total `x`, which may also be a gauge's name.
                self.stated.setdefault(family, True)
        for name in names:
            if name not in self.taken:
                self.taken[name] = self.stated.get(name, self._named_as_counter(name, names))

    def variable(self, name: str) -> tuple[str, bool]:
        """The metric's variable, and whether it is a counter.

        Where metadata overrules the name, a new variable begins, so none mixes rates and values.
        """
        counter = self.stated.get(name, self.taken[name])
        ending = "" if counter == self.taken[name] else ":rate" if counter else ":value"
        return name + ending, counter

    def encode(self) -> bytes:
        def bounded(kinds: dict[str, bool]) -> dict[str, bool]:
            short = (item for item in kinds.items() if len(item[0]) <= MAX_ID_LENGTH)
            return dict(islice(short, MAX_COLUMNS))

        return msgspec.json.encode(MetricTypes(bounded(self.taken), bounded(self.stated)))

    def _named_as_counter(self, name: str, names: Collection[str]) -> bool:
        # A lone x_count, such as a count of threads, is usually a gauge.
        for ending, other in SIBLINGS.items():
            if name.endswith(ending):
                stem = name.removesuffix(ending)
                family = (stem + other, f"{stem}_bucket")
                return any(sibling in names or sibling in self.taken for sibling in family)
        return name.endswith(("_total", "_bucket"))
