"""A locations table attaches by the columns that it has."""

import pandas as pd
import pytest

import lagcast

SHOPS = pd.DataFrame(
    {"shop": ["Soho", "Bath"], "Region": ["east", "west"], "lat": [51.5, 51.4], "lon": [-0.1, -2.4]}
)


def sales(*pairs):
    ids = pairs or [(shop, item) for shop in ("Soho", "Bath") for item in ("tea", "cake")]
    rows = [(day, shop, item, 5) for day in range(9) for shop, item in ids]
    return pd.DataFrame(rows, columns=["time", "Shop", "Product", "Units"])


def attribute(model, name):
    table = model.locations().set_index("location")
    return table[name].dropna().to_dict() if name in table else {}


EAST_AND_WEST = {"Soho/tea": "east", "Soho/cake": "east", "Bath/tea": "west", "Bath/cake": "west"}


@pytest.mark.parametrize("details_first", [False, True])
@pytest.mark.parametrize("column", ["shop", "Shop"])
def test_a_table_of_shops_describes_each_shops_products(model, details_first, column):
    shops = SHOPS.rename(columns={"shop": column})
    steps = [lambda: model.observe(sales()), lambda: model.set_locations(shops)]
    for step in steps[:: -1 if details_first else 1]:
        step()
    assert attribute(model, "Region") == EAST_AND_WEST
    assert attribute(model, "latitude")["Bath/cake"] == 51.4
    assert list(model.total(group_by="Region", horizon=1)["mean"]) == pytest.approx([10, 10])


def test_a_later_product_gets_its_shops_details(model):
    model.observe(sales())
    answer = model.set_locations(SHOPS)
    assert (answer["by"], answer["locations"], answer["unmatched"]) == (["Shop"], 4, 0)
    model.observe(sales(("Bath", "bun")))
    assert attribute(model, "Region")["Bath/bun"] == "west"


def test_tables_of_shops_products_and_regions_stand_side_by_side(model):
    model.observe(sales())
    model.set_locations(SHOPS)
    model.set_locations([{"Product": "tea", "Aisle": "drinks"}])
    model.set_locations([{"region": "west", "Manager": "M"}])
    model.set_locations([{"Product": "tea", "Shop": "Bath", "Aisle": "window"}])
    assert attribute(model, "Aisle") == {"Soho/tea": "drinks", "Bath/tea": "window"}
    assert attribute(model, "Manager") == {"Bath/tea": "M", "Bath/cake": "M"}
    model.set_locations(SHOPS[:1])
    assert attribute(model, "Region") == {"Soho/tea": "east", "Soho/cake": "east"}
    model.set_locations([])
    assert list(model.locations().columns) == ["location", "Shop", "Product"]


def test_an_id_column_under_another_name_is_known_by_its_cells(model):
    model.observe(sales())
    model.set_locations(SHOPS.rename(columns={"shop": "Filiale"}))
    assert attribute(model, "Region") == EAST_AND_WEST


def test_every_row_that_matches_nothing_is_named_and_can_be_mapped(model):
    model.observe(sales())
    shops = pd.DataFrame({"Shop": ["Soho", "bath", "York"], "Region": ["east", "west", "north"]})
    preview = model.inspect_locations(shops)
    assert [column["role"] for column in preview["columns"]] == ["location", "attribute"]
    assert attribute(model, "Region") == {}
    answer = model.set_locations(shops)
    assert answer.items() <= preview.items() and (answer["locations"], answer["unmatched"]) == (
        2,
        2,
    )
    assert "'bath', 'York'" in answer["notes"][0] and "to 'bath=Bath'" in answer["notes"][1]
    assert model.set_locations(shops, rename={"bath": "Bath"})["unmatched"] == 1
    assert attribute(model, "Region") == EAST_AND_WEST


@pytest.mark.parametrize("named", [["north", "south", "school"], ["school"]])
def test_a_row_with_coordinates_and_no_readings_is_called_a_site(model, named):
    places = {"north": (53, 13), "south": (52, 13), "school": (52.5, 13)}
    model.observe(
        pd.DataFrame(
            {"time": time, "station": name, "latitude": y, "longitude": x, "no2": y + time % 2}
            for name, (y, x) in [*places.items()][:2]
            for time in range(10)
        )
    )
    answer = model.set_locations(
        [{"station": name, "latitude": places[name][0], "longitude": 13} for name in named]
    )
    (note,) = answer["notes"]
    assert answer["sites"] == 1 and "'school'. Each is a site without a sensor" in note
    assert model.history("school", fill=True).value[0] == pytest.approx(52.5, abs=0.01)
    slip = model.set_locations([{"station": "North", "latitude": 53, "longitude": 13}])
    assert (slip["unmatched"], slip["sites"]) == (1, 0) and "North=north" in slip["notes"][1]


def test_a_table_that_came_before_the_rows_is_replaced_by_a_later_one(model):
    model.set_locations([{"station": "a", "height": 1, "old": "yes"}])
    model.observe(pd.DataFrame([{"time": 1, "station": "a", "v": 1}]))
    model.set_locations([{"location": "a", "height": 2}])
    assert (attribute(model, "height"), attribute(model, "old")) == ({"a": "2"}, {})


@pytest.mark.parametrize(
    ("table", "holds"),
    [
        ("Shop,Region\nSoho,east\nBath,west", "details"),
        ("Shop,Opened,Size\nSoho,2019-05-01,80\nBath,2021-02-03,60", "details"),
        ("Shop,Opened,Refitted\nSoho,1999-05-01,2020-01-01\nBath,2001-02-03,2021-01-01", "details"),
        ("Shop,Date,Units\nSoho,2024-05-01,80\nBath,2024-05-02,60", "values"),
        ("Shop,Sold on,Units\nSoho,2024-05-01,80\nBath,2024-05-01,60", "values"),
        ("Shop,2023,2024\nSoho,1,2\nBath,3,4", "values"),
        ("elapsed,a,b\n1,2,3", "values"),
    ],
)
def test_the_preview_tells_details_from_values(table, holds):
    assert lagcast.Forecaster().inspect(table.encode())["holds"] == holds


def test_one_call_takes_a_table_of_shops_and_warns_of_a_row_that_matches_nothing():
    with pytest.warns(UserWarning, match="match no location of the stream: 'York'"):
        shops = pd.concat([SHOPS, pd.DataFrame({"shop": ["York"]})])
        totals = lagcast.forecast(sales(), 1, locations=shops, group_by="Region")
    assert list(totals.Region) == ["east", "west"]
    misspelt = {"locations": SHOPS.replace("Bath", "bath"), "rename": {"bath": "Bath"}}
    assert lagcast.forecast(sales(), 1, group_by="Region", **misspelt).equals(totals)
