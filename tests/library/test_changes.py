"""The preview and the receipt say what a later table changes in its stream."""

import pandas as pd
import pytest


def sales(start="2024-03-01", days=14, shops=("Café", "Brixton"), freq="D", **columns):
    dates = pd.date_range(start, periods=days, freq=freq)
    index = pd.MultiIndex.from_product(
        [dates, shops, ["tea", "cake"]], names=["Date", "Shop", "Product"]
    )
    return pd.DataFrame(columns or {"Units": 5}, index).reset_index()


@pytest.fixture
def stream(model):
    model.observe(sales())
    return model


def said(stream, table, **options):
    """The preview's changes, and the notes of the receipt for the same table."""
    changes = stream.inspect(table, **options)["changes"]
    receipt = stream.observe(table, **options)
    assert (receipt.new_series, receipt.replaced) == (changes["new_series"], changes["replaced"])
    assert set(changes["warnings"]) <= receipt.notes
    return changes, " ".join(sorted(receipt.notes))


def test_next_weeks_table_changes_nothing_else(stream):
    changes, notes = said(stream, sales("2024-03-15", 7).rename(columns=str.lower))
    assert (changes["new_series"], changes["new_names"], notes) == (0, [], "")
    assert set(stream.series().variable) == {"Units"}
    assert list(stream.locations().columns) == ["location", "Shop", "Product"]


def test_a_stream_without_rows_has_no_changes(model):
    assert model.inspect(sales())["changes"] is None
    assert not model.observe(sales()).notes


@pytest.mark.parametrize(
    ("table", "of", "name", "similar", "series"),
    [
        (sales("2024-03-15", 1, ["Cafe", "Brixton"]), "Shop", "Cafe", "Café", 2),
        (sales("2024-03-15", 1, ["Café", "Brixtn"]), "Shop", "Brixtn", "Brixton", 2),
        (sales("2024-03-15", 1, Qty=5), "variable", "Qty", "Units", 4),
        (sales("2024-03-15", 1).rename(columns={"Shop": "Laden"}), "column", "Laden", "Shop", 4),
    ],
    ids=["accent", "spelling", "variable", "id column"],
)
def test_a_name_like_one_of_the_streams_is_pointed_out_and_can_be_mapped(
    stream, table, of, name, similar, series
):
    assert stream.inspect(table, rename={name: similar})["changes"]["new_series"] == 0
    changes, notes = said(stream, table)
    (new,) = changes["new_names"]
    assert (new["of"], new["name"], new["similar"], new["choices"][0]) == (
        of,
        name,
        similar,
        similar,
    )
    assert changes["new_series"] == series and f"(--rename) to '{name}={similar}'" in notes


def test_a_name_that_is_only_new_is_listed_with_no_guess(model):
    model.observe(sales(shops=["Store 11", "Zone A", "007"]))
    changes, notes = said(model, sales("2024-03-15", 1, ["Store 12", "Zone B", "7"]))
    assert [(new["name"], new["similar"]) for new in changes["new_names"]] == [
        ("7", "007"),
        ("Store 12", None),
        ("Zone B", None),
    ]
    assert "New series: 6. New ids: '7', 'Store 12', 'Zone B'." in notes


def test_a_column_that_a_list_of_value_columns_would_leave_out(model):
    model.observe(sales(Units=5, Till=1, Price=2), value_column=["Units", "Price"])
    later = sales("2024-03-15", 1, Qty=5, Till=1, Price=2)
    assert [(n["name"], n["similar"]) for n in model.inspect(later)["changes"]["new_names"]] == [
        ("Qty", "Units")
    ]


def test_replaced_values_are_counted_and_those_that_differ(stream):
    table = sales("2024-03-13", 4)
    table.loc[0, "Units"] = 6
    changes, _ = said(stream, table)
    assert (changes["replaced"], changes["changed"]) == (8, 1)


def test_events_that_would_count_twice(model):
    model.observe(sales(), kind="events")
    changes, _ = said(model, sales("2024-03-14", 3))
    assert (changes["repeated"], changes["replaced"]) == (4, 0)


@pytest.mark.parametrize(
    ("table", "warning"),
    [
        (
            sales("2025-03-15", 7),
            "begins on 2025-03-15, long after the stream's last reading, 2024-03-14",
        ),
        (sales("2025-03-15", 1), "long after"),
        (sales("2023-03-15", 7), "long before the stream's first, 2024-03-01"),
        (sales("2024-03-17", 4, freq="W"), "step is 1w, but the stream's rows are 1d apart"),
        (sales("2024-03-15", 30, freq="h"), "step is 1h"),
        (pd.concat([sales("2024-03-15", 1), sales("2124-03-16", 1)]), "up to 2124-03-16"),
    ],
    ids=["a year ahead", "one day of it", "a year behind", "weekly", "hourly", "a mistyped year"],
)
def test_a_step_or_dates_that_do_not_fit(stream, table, warning):
    stream.observe(sales("2024-03-14", 1))  # after which this process knows what is usual
    assert warning in said(stream, table)[1]


def test_a_plan_a_stated_step_and_a_weekend_are_no_misfits(model):
    model.configure(known_ahead="Price", step="1w")
    model.observe(sales(Units=5, Price=2))
    for table in sales("2024-06-01", 3, freq="MS", Price=3), sales("2024-03-18", 5):
        changes, notes = said(model, table)
        assert (changes["related"], notes) == (True, "")


def test_another_streams_table_is_not_related(stream):
    other = sales("2024-03-15", 1, ["Leeds", "York"]).assign(Product=["a", "b"] * 2)
    assert not stream.inspect(other)["changes"]["related"]


def test_the_preview_refuses_what_the_write_would(model):
    model.observe(sales(Units=5, Price=2.5), known_ahead="Price")
    steps = {"time": 1, "location": "a", "value": 1}
    assert "these are step numbers" in model.inspect(steps)["refusal"]["detail"]
    assert "not a number" in model.inspect(sales(days=1, Price="tbd"))["refusal"]["detail"]


def test_a_variable_must_be_left_to_forecast(model, refused):
    model.observe(sales(Units=5, Price=2))
    with refused("known_ahead", "none would be left"):
        model.configure(known_ahead=["Units", "Price"])
    assert model.configure(known_ahead=["Price"])["series"] == 4


def test_a_column_is_marked_as_an_input_afterwards(model, refused):
    table = sales(shops=["a"], Units=5, Price=2, Offer="tv")[["Date", "Units", "Price", "Offer"]][
        ::2
    ]
    model.observe(table)
    assert model.configure(known_ahead=["Price", "Offer"])["series"] == 1
    assert model.observe(table).replaced == 28
    assert model.status()["input_labels"] == {"Offer": ["tv"]}
    with refused("known_ahead", "is text"):
        model.configure(known_ahead=["Price"])
