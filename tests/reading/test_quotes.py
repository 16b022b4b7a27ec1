"""Quoted CSV goes to the quick parser only where that agrees with the strict one."""

import random

from lagcast.reading.formats.delimited import Dialect, _parse, _parse_quickly
from lagcast.reading.formats.header import Header

DIALECT = Dialect(",", 0, Header(["a", "b"], 1, ()), 2, [])
PIECES = ['"', '"', ",", "\n", "a", "é", " ", '""', '"x",', '"y"\n']


def cells(columns):
    return [[cell.strip() for cell in column.to_pylist()] for column in columns]


def test_both_parsers_read_the_same_cells():
    draw, compared = random.Random(0), 0
    for _ in range(30_000):
        block = "".join(draw.choices(PIECES, k=draw.randint(1, 9)))
        if '"' in block and (quick := _parse_quickly(block, DIALECT)):
            assert cells(quick) == cells(_parse(block, [], DIALECT, 0)), block
            compared += 1
    assert compared > 300
