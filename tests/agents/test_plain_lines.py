"""The short cut through line protocol reads what the general reader does, or declines."""

import pytest

from lagcast_service.agents.line_protocol import read_lines
from lagcast_service.agents.plain_lines import read_plain_lines

USUAL = "".join(f"cpu,rack=r{n % 3},host=h{n} a={n}.1,b={n}i 1704067200\n" for n in range(100))
PLAIN = [
    "mem free=-1e-3 1704067260",
    "cpu,host=h7,rack=r1 a=9007199254740993u 5",
    "m,location=Łódź v=0.1 1704067200",
    "m,latitude=53.5,longitude=9,k=1,k=2 v=1E5 1704067200",
    f"m,long={'x' * 300} v=1 1704067200",
]
OTHERS = [
    "",
    "#m v=1 1704067200",
    "m v=1",
    "m v=t 1704067200",
    'm v="a b" 1704067200',
    r"m,k=a\ b v=1 1704067200",
    "m v=1,v=2 1704067200",
    "m v=1e999 1704067200",
    "m v=1 9999999999999999999",
    "m v=1 1704067200000",
    "m,location=\u2003 v=1 1704067200",
    f"m {'v' * 300}=1 1704067200",
    "m,k=\udcff v=1 1704067200",
]


def contents(batch):
    rows = batch.observations
    columns = rows.time, rows.location, rows.variable, rows.value
    return [one.tolist() for one in columns], rows.locations, rows.variables, batch.attributes


@pytest.mark.parametrize("line", PLAIN)
def test_plain_lines_are_read_alike_both_ways(line):
    text = f"{USUAL}{line}\n".encode()
    general = contents(read_lines(text, "s", 0).batch())
    assert [contents(read_plain_lines(text, "s")) for _ in range(2)] == [general, general]


@pytest.mark.parametrize("line", OTHERS, ids=ascii)
def test_any_other_line_is_left_to_the_general_reader(line):
    assert read_plain_lines(f"{USUAL}{line}\n".encode(errors="surrogateescape"), "s") is None
