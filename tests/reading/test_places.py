import json

import pytest

from lagcast.reading import read_edges, read_locations
from lagcast_core.errors import InputError


def test_locations_as_a_spreadsheet_saves_them():
    table = b"Stations\n\nStation;Lat;Lon;Zip;Note\n007;50,125;7,5;01067;\n7;;;;moved\n"
    assert read_locations(table) == {
        "007": {"latitude": 50.125, "longitude": 7.5, "Zip": "01067"},
        "7": {"Note": "moved"},
    }


def test_several_id_columns_name_a_location_as_in_the_observations():
    found = read_locations(json.dumps([{"product": "tea", "shop": 1, "aisle": 4}]).encode())
    assert found == {"1/tea": {"product": "tea", "shop": "1", "aisle": "4"}}


def test_edges_weigh_one_unless_stated():
    assert read_edges(b"From,To\n007,7\n") == [("007", "7", 1)]
    assert read_edges(b"source,target,weight\na,b,2\nb,a,\n") == [("a", "b", 2), ("b", "a", 1)]
    assert read_edges(b"[]") == []


@pytest.mark.parametrize(
    ("read", "table", "message"),
    [
        (read_locations, "location,lat,lon\na,1,2\nb,120,30", "row 2, field 'lat': .*latitude"),
        (read_locations, "location,lat,lon\na,1,east", "row 1, field 'lon': .*not a number"),
        (read_locations, "location,lat\na,1", "come together"),
        (read_locations, "location,zone\na,1\na,2", "row 2, .*listed twice"),
        (read_locations, "lat,lon\n1,2", "no location column"),
        (read_locations, "location,holidays\na,DE\nb,\nc,Bavaria", "row 3, .*no holiday region"),
        (read_edges, "source,target,weight\na,b,-1", "row 1, field 'weight': .*negative"),
        (read_edges, "source,target\na,", "row 1, field 'target': .*missing"),
        (read_edges, "source,weight\na,1", "no column is named 'target'"),
    ],
)
def test_a_bad_row_is_named(read, table, message):
    with pytest.raises(InputError, match=message):
        read(table.encode())
