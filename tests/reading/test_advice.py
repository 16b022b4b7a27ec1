"""Every option that a refusal or a note suggests leads to the right result."""

import ast
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest

import lagcast
from lagcast.reading import options as options_module
from lagcast_core.errors import InputError
from tests.support.published import HOURS, A, B, lines, log
from tests.support.reading import workbook


@dataclass(frozen=True)
class Case:
    """`remedies` pairs options with the total that each series must then have."""

    table: str | bytes
    message: str
    remedies: list[tuple[dict, dict]]
    stated: dict = field(default_factory=dict)
    earlier: str = ""  # a table that the stream already has


def of(**totals):
    return {(name, "value"): total for name, total in totals.items()}


SHELVES = "\n".join(
    ["time,store,shelf,v", *lines("{},a,x,{}", HOURS, A) * 2, *lines("{},a,y,{}", HOURS, B)]
)
BRANCH = "date,branch,units\n" + "".join(f"2024-01-{day:02},Soho,1\n" for day in range(1, 11))
TRIPS = log(60, trip_id=lambda _, row: row, fare=lambda chance, _: chance.choice([2, 30]))
SHEET = [["date", "v"], ["2024-01-01", 1]]
CASES = {
    "several columns of values": Case(
        "time,site,metric,low,high\n1,a,x,2,3\n1,a,y,4,5",
        "all could",
        [({"value_column": "high"}, {("a", "x"): 3, ("a", "y"): 5})],
    ),
    "day or month": Case(
        "date,v\n01/02/2024,1",
        "to dmy or mdy",
        [
            ({"date_order": "dmy"}, {"2024-02-01": 1}),
            ({"date_order": "mdy"}, {"2024-01-02": 1}),
        ],
    ),
    "small and large times": Case(
        "time,v\n86400,1\n1704067200,2",
        "not of one kind",
        [({"time_format": "unix_s"}, {"1970-01-02": 1, "2024-01-01": 2})],
    ),
    "a fraction of a step": Case(
        "step,v\n45292.5,1", "whole step", [({"time_format": "excel"}, {"2024-01-01": 1})]
    ),
    "days of a spreadsheet": Case(
        "week,v\n45292,1",
        "to excel or steps",
        [({"time_format": "excel"}, {"2024-01-01": 1}), ({"time_format": "steps"}, {"45292": 1})],
    ),
    "a guessed encoding": Case(
        "time,location,value\n1,Łódź,1".encode("cp1250"),
        "was read as",
        [({"encoding": "cp1250"}, of(Łódź=1))],
    ),
    "a wrong encoding": Case(
        "time,location,value\n1,Łódź,1".encode("cp1250"),
        "is not utf-8",
        [({"encoding": "cp1250"}, of(Łódź=1))],
        {"encoding": "utf-8"},
    ),
    "two sheets": Case(
        workbook(North=SHEET, South=[*SHEET, ["2024-01-02", 2]]),
        "all hold data",
        [({"sheet": "South"}, of(v=3))],
    ),
    "invalid readings": Case(
        "time,v,status\n1,2,valid\n2,3,invalid",
        "were left out",
        [({"ignore_column": "status"}, of(v=5))],
    ),
    "invalid readings in a later table": Case(
        "time,v,status\n2,3,invalid",
        "were left out",
        [({"ignore_column": "status"}, of(v=5))],
        earlier="time,v,status\n1,2,valid",
    ),
    "letters for gaps": Case(
        "time,v\n1,2\n2,M\n3,4\n4,T\n5,6", "to 'M', 'T'", [({"missing": ["M", "T"]}, of(v=12))]
    ),
    "letters for categories": Case(
        "time,v,holiday\n1,20,0\n2,30,a\n3,40,0",
        "if these are categories",
        [
            ({"known_ahead": "holiday"}, of(v=90) | {("*", "holiday"): 1}),
            ({"missing": "a"}, {("all", "v"): 90, ("all", "holiday"): 0}),
        ],
    ),
    "a guessed decimal mark": Case(
        "time;v\n1;1.234\n2;2.345", "was read as", [({"decimal": ","}, of(v=3579))]
    ),
    "an ambiguous decimal mark": Case(
        "time;v\n1;1,234",
        "ambiguous",
        [({"decimal": ","}, of(v=1.234)), ({"decimal": "."}, of(v=1234))],
    ),
    "no time": Case(
        "elapsed,D1,D2\n1,2,3\n2,4,5", "no time", [({"time_column": "elapsed"}, of(D1=6, D2=8))]
    ),
    "several times": Case(
        "born,seen,v\n1980-01-01,2024-01-01,1\n1981-01-01,2024-01-02,2",
        "several columns",
        [({"time_column": "seen"}, {"2024-01-01": 1, "2024-01-02": 2})],
    ),
    "a start and an end": Case(
        "from,until,v\n2024-01-01,2024-01-02,1\n2024-01-02,2024-01-03,2",
        "The time is",
        [({"time_column": "until"}, {"2024-01-02": 1, "2024-01-03": 2})],
    ),
    "names like months": Case(
        "year,Jan,May\n2023,1,2\n2024,3,4",
        "read as times",
        [({"time_column": "year"}, of(Jan=4, May=6))],
    ),
    "tables side by side": Case(
        "time,a,time,b\n1,2,5,3",
        "side by side",
        [({"time_column": "time (2)", "value_column": "b"}, {"5": 3})],
    ),
    "only a code": Case(
        "time,tariff_code\n1,2\n2,3",
        "no column of quantities",
        [({"value_column": "tariff_code"}, of(tariff_code=5)), ({"kind": "events"}, of(all=2))],
    ),
    "only a code, in a stream with rows": Case(
        "day,tariff_code\n2,3",
        "no column of quantities",
        [({"value_column": "tariff_code"}, of(tariff_code=3, v=1))],
        earlier="time,v\n1,1",
    ),
    "only words": Case(
        "time,what\n1,sale\n1,sale", "is not a number", [({"kind": "events"}, of(all=2))]
    ),
    "an unused code": Case(
        "time,site,v,tariff_code\n1,a,2,3",
        "list all value columns",
        [({"value_column": ["v", "tariff_code"]}, {("a", "v"): 2, ("a", "tariff_code"): 3})],
    ),
    "rows that differ in an unused column": Case(
        SHELVES,
        "to 'store', 'shelf'",
        [
            (
                {"location_column": ["store", "shelf"], "kind": "readings"},
                {("a/x", "v"): sum(A), ("a/y", "v"): sum(B)},
            ),
            ({"ignore_column": "shelf", "kind": "readings"}, {("a", "v"): sum(B)}),
            ({"kind": "events"}, {("a", "v"): 2 * sum(A) + sum(B), ("a", "value"): 90}),
        ],
    ),
    "another branch's file": Case(
        BRANCH.replace("Soho,1", "Camden,2"),
        "could replace",
        [
            ({"location_column": "branch"}, of(units=10) | {("Camden", "units"): 20}),
            ({"ignore_column": "branch"}, of(units=20)),
        ],
        earlier=BRANCH,
    ),
    "a name like one of the stream's": Case(
        "time,location,value\n2,Cafe,2",
        "has no location 'Cafe'",
        [({"rename": {"Cafe": "Café"}}, of(Café=3))],
        earlier="time,location,value\n1,Café,1",
    ),
    "dates in the other order": Case(
        "date,v\n02/01/2024,2\n02/02/2024,2\n02/03/2024,2",
        "day first",
        [
            (
                {"date_order": "mdy"},
                {f"2024-01-{day}": 1 for day in (29, 30, 31)}
                | {f"2024-02-0{day}": 2 for day in (1, 2, 3)},
            )
        ],
        earlier="date,v\n29/01/2024,1\n30/01/2024,1\n31/01/2024,1",
    ),
    "a log": Case(
        TRIPS.to_csv(index=False),
        "as in a log",
        [
            ({"kind": "events"}, {("all", "value"): 60, ("all", "fare"): TRIPS.fare.sum()}),
            ({"kind": "readings"}, of(fare=TRIPS.fare.sum())),
        ],
    ),
    "rows that collide": Case(
        "time,location,value\n" + "1,a,1\n" * 9 + "1,a,2",
        "of an earlier one",
        [({"kind": "events"}, of(a=11)), ({"kind": "readings"}, of(a=2))],
    ),
}


def observe(case, **options):
    """The messages, and the stream."""
    model = lagcast.Forecaster(frames="pandas")
    if case.earlier:
        model.observe(case.earlier.encode())
    table = case.table.encode() if isinstance(case.table, str) else case.table
    try:
        return list(model.observe(table, **case.stated | options).notes), model
    except InputError as error:
        return [str(error)], None


def totals(model, like):
    """By series or by date, as the keys of `like` are."""
    rows = model.observations()
    by_date = isinstance(next(iter(like)), str)
    keys = rows.time.astype(str).str[:10] if by_date else ["location", "variable"]
    return rows.groupby(keys).value.sum().to_dict()


@pytest.mark.parametrize("name", CASES)
def test_each_option_that_is_suggested_gives_the_right_result(name):
    case = CASES[name]
    (message,) = [text for text in observe(case)[0] if case.message in text]
    suggested = set(re.findall(r"(\w+) \(--[\w-]+\)", message))
    assert suggested and suggested <= {name for options, _ in case.remedies for name in options}
    for options, expected in case.remedies:
        messages, model = observe(case, **options)
        assert model is not None, messages
        assert totals(model, expected) == pytest.approx(expected), options


def test_the_id_column_of_a_locations_table_can_be_named():
    table, model = [{"Laden": "a", "Kreis": "north"}], lagcast.Forecaster()
    with pytest.raises(InputError, match="--location-column"):
        model.set_locations(table)
    model.set_locations(table, location_column="Laden")
    assert model.locations() == [{"location": "a", "Kreis": "north"}]


def test_no_suggestion_lacks_its_case(monkeypatch):
    """Each place in the source that names an option has had its text in one of the messages."""
    named, flag = [], options_module.flag

    def spy(name):
        caller = sys._getframe(2)
        named.append((Path(caller.f_code.co_filename), caller.f_lineno, flag(name)))
        return flag(name)

    monkeypatch.setattr(options_module, "flag", spy)
    reached = set()
    for case in CASES.values():
        named.clear()
        shown = " ".join(text for text in observe(case)[0] if case.message in text)
        reached |= {(path, line) for path, line, text in named if text in shown}
    test_the_id_column_of_a_locations_table_can_be_named()
    reached.add(named[-1][:2])
    missing = [
        f"{path.name}:{node.lineno}"
        for path in Path(lagcast.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "option"
        if (path, node.lineno) not in reached
    ]
    assert not missing
