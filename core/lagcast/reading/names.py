"""The column names that people use, compared in any letter case and spacing."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from lagcast.limits import MAX_COLUMNS
from lagcast.reading.table import listed, shown
from lagcast_core.errors import InputError

HEADER = "(column names)"  # the column of times that a table with times as columns is given
LABEL = "label"  # beside `value`, the text that the code of an input stands for

# Each list is in order of preference.
TIME = (
    *("time", "timestamp", "datetime", "date_time", "date", "ds", "ts", "time_stamp"),
    *("datum", "zeit", "zeitstempel", "fecha", "observed_at", "created_at"),
)
PERIOD = ("period", "step", "hour", "day", "week", "month", "quarter", "year", "t", "dt")
CALENDAR = ("year", "month", "day", "hour", "minute", "second")
LOCATION = ("location", "unique_id", "location_id", "series_id")
LOCATION_PARTS = (
    *("site", "station", "sensor", "device", "meter", "host", "detector"),
    *("store", "shop", "product", "item", "sku"),
)
LOCATION_LAST_RESORTS = (
    *("location", "series", "id", "name", "place", "zone", "city", "district", "county"),
    *("region", "state", "country", "area"),
)
ID_ENDINGS = ("", "_id", "id", "_code", "_no", "_nbr", "_number", "_name")
VARIABLE = ("variable", "metric", "parameter", "measure", "measurement", "field")
LATITUDE = ("latitude", "lat")
LONGITUDE = ("longitude", "lon", "lng", "long")
QUANTITY = re.compile(
    r"(.*_)?(quantity|qty|units|sales|sold|demand)(_.*)?|count|n|amount|revenue|orders|trips|total"
)
COORDINATE = re.compile(rf"(.*_)?({'|'.join(LATITUDE + LONGITUDE)})")

# The rest count only together with what a column holds.
DATE_PARTS = (
    *("year|yr|yy|yyyy|jahr|año|ano|année|anno", "month|mo|mm|mon|monat|mes|mois|mese"),
    *("day|dy|dd|tag|día|dia|jour|giorno", "hour|hr|hh|stunde|hora|heure", "minute|min|mi|mm|mn"),
)
PARTS_OF_A_YEAR = {"quarter": "q", "qtr": "q", "week": "w", "doy": "d", "day_of_year": "d"}
WEEK_WORDS = {"week", "wk", "yearweek", "kw", "woche", "semaine", "semana"}
TIME_WORDS = {
    *"time timestamp date datum zeit epoch unix period".split(),
    *DATE_PARTS[0].split("|"),
}
TIME_OF_DAY = re.compile(
    rf"([a-z]+_)?({DATE_PARTS[3]}|he|period|interval)(_ending|_of_day)?|time|hhmm|(uhr)?zeit"
)
READING = ("value", "y", "state", "reading")
ID_WORDS = ("id", "code", "key", "zip", "zipcode", "postcode", "fips")
PLACE_WORDS = {*LOCATION_PARTS, *LOCATION_LAST_RESORTS, "entity", "ticker", "symbol"}
PLACE_WORDS -= {"id", "name", "state"}
EVENT_WORDS = {*"order lineitem invoice receipt ticket transaction trip ride booking".split()}
CATEGORY_WORDS = {"type", "class", "category", "no", "nr", "number"}
AMOUNT_WORDS = {"amount", "count", "total", "price", "cost", "fare", "value", "duration"}
LOG_PLACE_WORDS = {"branch", "outlet", "depot", "warehouse", "borough", "article", "lineitem"}
PLAN_WORDS = frozenset({"price", "promo", "promotion", "discount", "holiday", "spend", "budget"})
MEASURE_WORDS = PLAN_WORDS | {
    *"sales units quantity qty sold demand revenue turnover profit margin cost orders".split(),
    *"customers visitors visits sessions users clicks impressions stock inventory returns".split(),
    *"temp temperature humidity pressure wind rain rainfall precipitation snow".split(),
    *"cpu memory disk latency requests errors voltage current power energy load".split(),
    *"fare passengers amount duration distance".split(),
}
CALENDAR_NUMBERS = {
    *"weekday dayofweek dow dayofmonth dayofyear doy".split(),
    *"week weeknumber weeknum weekno weekofyear calendarweek quarter".split(),
}
VALIDITY_WORDS = {"valid", "validity", "invalid"}
FLAG_WORDS = VALIDITY_WORDS | {*"flag flags quality qc qa qf qn status attributes".split()}
FLAG_FILLERS = {*"data row obs code level is reading name".split()}  # as in `is_valid`, `QC name`

# Stand-in names of columns with no header, and what programs call a row counter. NO is a gas.
ROW_COUNTER = re.compile(r"(?i:unnamed(:| column) \d+|index|__index_level_\d+__|row|id|#)|No\.?")


@lru_cache(maxsize=MAX_COLUMNS)
def plain(name: str) -> str:
    """`Station ID`, `stationId` and `station_id` are one name."""
    words = re.sub(r"(?<=[a-z])(?=I[dD]$)", " ", name)
    return re.sub(r"[\W_]+", "_", words.casefold()).strip("_")


@lru_cache(maxsize=MAX_COLUMNS)
def words(name: str) -> tuple[str, ...]:
    """`PULocationID` is pu, location, id."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return tuple(re.findall(r"[^\W\d_]+", spaced.casefold())) or ("",)


def is_id(name: str) -> bool:
    return plain(name) == "id" or plain(name).endswith("_id")


def is_quantity(name: str) -> bool:
    return QUANTITY.fullmatch(plain(name)) is not None


def is_unit_price(name: str) -> bool:
    return words(name)[-1] == "price" and {"total", "line", "extended"}.isdisjoint(words(name))


@lru_cache(maxsize=MAX_COLUMNS)
def may_hold_values(name: str, events: bool) -> bool:
    """Not a row counter or a part of a date; nor, as events are added up, a coordinate."""
    if ROW_COUNTER.fullmatch(name) or not name.strip() or plain(name) in CALENDAR:
        return False
    return not (events and COORDINATE.fullmatch(plain(name)))


def default_column(values: Iterable[str], columns: Collection[str]) -> str | None:
    """The column of values that is called `value` or stands for it, as `y` does with no `x`."""
    found = Names(name for name in values if plain(name) in ("value", "y"))
    return found.find("value") or (found.find("y") if "x" not in map(plain, columns) else None)


def unnamed(position: int) -> str:
    return f"unnamed column {position + 1}"


class Names:
    """Finds a table's columns by name."""

    def __init__(self, names: Iterable[str]) -> None:
        self.all = dict.fromkeys(names)
        self._by_plain = {plain(name): name for name in reversed(self.all)}

    def find(self, *wanted: str) -> str | None:
        for name in wanted:
            if name in self._by_plain:
                return name if name in self.all else self._by_plain[name]
        return None

    def find_id(self, stem: str) -> str | None:
        return self.find(*(stem + ending for ending in ID_ENDINGS))

    def get(self, name: str) -> str | None:
        return name if name in self.all else self.find(plain(name))

    def present(self, names: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(found for found in map(self.get, names) if found is not None))

    def require(self, name: str) -> str:
        if (found := self.get(name)) is None:
            raise InputError(f"no column is named {shown(name)}; there are {listed([*self.all])}")
        return found


def location_columns(free: Names) -> list[str]:
    if name := free.find(*LOCATION):
        return [name]
    # In the order of the list, not of the table, so that moving a column renames nothing.
    return [name for stem in LOCATION_PARTS if (name := free.find_id(stem))]
