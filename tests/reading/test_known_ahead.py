"""Columns that the stream names as known ahead."""

import pytest

from tests.support.reading import rows

PROMO = (1, "*", "promo", 2)


@pytest.mark.parametrize(
    ("table", "others"),
    [
        ("time,promo\n1,2", []),
        ("time,value,promo\n1,5,2", [(1, "all", "value", 5)]),
        ("time,promo,y\n1,2,5", [(1, "all", "value", 5)]),
        ("time,Bern,promo,Rome\n1,5,2,6", [(1, "Bern", "value", 5), (1, "Rome", "value", 6)]),
    ],
)
def test_without_a_location_column_they_hold_for_all_locations(table, others):
    assert rows(table, known_ahead=["promo"]) == [PROMO, *others]


def test_they_keep_a_name_that_would_stand_for_value():
    assert rows("time,location,y\n1,a,2", known_ahead=["y"]) == [(1, "a", "y", 2)]


def test_a_row_that_holds_nothing_else_is_not_an_event():
    table = "time,location,minutes,promo\n1,*,,2\n1,a,7,\n2,a,,"
    trips = [(1, "a", "minutes", 7), (1, "a", "value", 1), (2, "a", "value", 1)]
    assert rows(table, events=True, known_ahead=["promo"]) == [PROMO, *trips]
