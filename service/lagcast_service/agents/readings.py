"""Tagged series, collected into observations."""

import math
import re
from array import array
from dataclasses import dataclass, field
from hashlib import blake2b

import numpy as np

from lagcast.limits import MAX_AGENT_VALUES, MAX_ID_LENGTH
from lagcast.reading.apply import DEFAULT_LOCATION
from lagcast.reading.batch import Attributes, Batch
from lagcast.reading.ids import id_fault
from lagcast.reading.table import check_rows
from lagcast.reading.times.span import EARLIEST, LATEST, OUT_OF_RANGE
from lagcast_core.observations import Observations

Tags = tuple[tuple[str, str], ...]
SEPARATORS = re.compile(r"[\\,=]")
COORDINATES = {"latitude": 90, "longitude": 360}


@dataclass
class Dropped:
    count: int = 0
    first_cause: str = ""

    def add(self, cause: str, count: int = 1) -> None:
        self.count += count
        self.first_cause = self.first_cause or cause


@dataclass
class Readings:
    dropped: Dropped = field(default_factory=Dropped)
    # Not lists: converting and freeing a million objects would hold up all other requests.
    _rows: "array[int]" = field(default_factory=lambda: array("q"))  # time, location, variable
    _values: "array[float]" = field(default_factory=lambda: array("d"))
    _by_tags: dict[Tags, int] = field(default_factory=dict)
    _locations: dict[str, int] = field(default_factory=dict)
    _variables: dict[str, int] = field(default_factory=dict)
    _attributes: Attributes = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self._values)

    def add(self, tags: Tags, variable: str, time: int, value: float) -> str | None:
        """Keep one reading, or say why not. NaN means not observed."""
        if math.isnan(value):
            return None
        if math.isinf(value):
            return "the value is infinite"
        if not EARLIEST <= time <= LATEST:
            return OUT_OF_RANGE.replace("{}", "the timestamp")
        if tags not in self._by_tags:
            location = _shortened(location_of(tags))
            if fault := id_fault(location):
                return fault
            self._by_tags[tags] = self._locations.setdefault(location, len(self._locations))
            self._attributes[location] = _attributes(tags)
        if variable not in self._variables:
            if fault := id_fault(_shortened(variable)):
                return fault
            self._variables[variable] = len(self._variables)
        self._rows.extend((time, self._by_tags[tags], self._variables[variable]))
        self._values.append(value)
        check_rows(len(self._values), "values", MAX_AGENT_VALUES)
        return None

    def batch(self) -> Batch:
        time, location, variable = np.array(self._rows, np.int64).reshape(-1, 3).T
        observations = Observations(
            "utc",
            time.copy(),
            location.astype(np.int32),
            variable.astype(np.int32),
            np.array(self._values, np.float64),
            tuple(self._locations),
            tuple(map(_shortened, self._variables)),
        )
        attributes = {name: found for name, found in self._attributes.items() if found}
        return Batch(observations.trimmed(), attributes=attributes)


def location_of(tags: Tags) -> str:
    """`cpu=0,host=a`: with the keys, since `src=a` and `dst=a` are different places."""
    match tags:
        case ():
            return DEFAULT_LOCATION
        case (("location", name),) if "=" not in name[1:]:  # else it could pass for other tags
            return name
    name = ",".join(map("=".join, sorted(tags)))
    if name.count(",") + name.count("=") < 2 * len(tags) and "\\" not in name:
        return name  # there is nothing to escape
    escaped = ([SEPARATORS.sub(r"\\\g<0>", text) for text in tag] for tag in sorted(tags))
    return ",".join(map("=".join, escaped))


def _shortened(name: str) -> str:
    """Labels on a cluster run long, and their sender cannot be asked to shorten them."""
    if len(name) <= MAX_ID_LENGTH:
        return name
    return f"{name[: MAX_ID_LENGTH - 17]}~{blake2b(name.encode(), digest_size=8).hexdigest()}"


def _attributes(tags: Tags) -> dict[str, str | float]:
    found: dict[str, str | float] = {}
    for key, value in tags:
        if key in COORDINATES:
            if re.fullmatch(r"-?\d+(\.\d+)?", value) and abs(float(value)) <= COORDINATES[key]:
                found[key] = float(value)
        elif key != "location":
            found[_shortened(key)] = _shortened(value)
    return found
