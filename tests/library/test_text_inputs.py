"""Inputs known ahead that are true or false, or text, through the library and the service."""

import numpy as np
import pandas as pd
import pytest

import lagcast
from lagcast.limits import MAX_LABELS
from lagcast_client import ResponseError


def days(cells, first=0, sales=5.0):
    dates = pd.date_range("2024-01-01", periods=first + len(cells))[first:]
    return pd.DataFrame({"date": dates, "shop": "a", "sales": sales, "promo": cells})


def stored(model, column="label"):
    return list(model.observations(variable="promo")[column])


@pytest.mark.parametrize(
    "cells", [[True, False, True], ["yes", "No", "YES"], ["Y", "N", "Y"], ["true", "0", "1"]]
)
def test_true_and_false_are_one_and_zero(model, cells):
    model.observe(days(cells), known_ahead="promo")
    assert stored(model, "value") == [1, 0, 1]
    assert "label" not in model.observations()


def test_a_label_keeps_its_code_from_table_to_table(model):
    model.observe(days(["none", "tv"]), known_ahead="promo")
    receipt = model.observe(days(["flyer", "TV.", "none"], first=2))
    assert receipt.notes == {"The input 'promo' has never been 'flyer' before."}
    model.observe({"date": "2024-01-06", "shop": "a", "promo": 2})
    model.observe({"time": "2024-01-07", "location": "a", "variable": "promo", "value": 1})
    model.observe({"time": "2024-01-08", "location": "a", "variable": "promo", "value": "tv"})
    assert stored(model) == ["none", "tv", "flyer", "tv", "none", "2", "1", "tv"]
    assert stored(model, "value") == [0, 1, 2, 1, 0, 3, 4, 1]


def test_a_blank_beside_a_reading_is_a_label_and_in_a_plan_it_is_a_gap(model):
    model.observe(days(["tv", None], sales=[5, None]), known_ahead="promo")
    assert stored(model) == ["tv"]
    model.observe(days(["tv", None, None], sales=[5, 5, None]))
    assert stored(model) == ["tv", "(blank)", "(blank)"]


def test_digits_that_were_stored_before_the_first_letter_keep_their_meaning(model):
    model.observe(days([1, 0]), known_ahead="promo")
    model.observe(days(["a", "0", "yes"], first=2))
    assert stored(model) == ["1", "0", "a", "0", "1"]


def test_a_word_among_prices_is_refused(model, refused):
    with refused("promo", "'tbd' is not a number"):
        model.observe(days(["2.5", "3.5", "tbd"]), known_ahead="promo")
    model.observe(days([2.5, 3.5]), known_ahead="promo")
    with refused("promo", "'tbd' is not a number"):
        model.observe(days(["tbd"], first=2))
    assert stored(model, "value") == [2.5, 3.5]


def test_labels_are_limited(model):
    with pytest.raises((lagcast.InputError, ResponseError), match="at most 1,000 different"):
        model.observe(days([f"c{n}" for n in range(MAX_LABELS + 1)]), known_ahead="promo")


def test_stored_rows_can_be_read_into_another_stream(both):
    library, service = both
    library.observe(days(["tv", "none", "flyer"]), known_ahead="promo")
    service.observe(days(["flyer"]), known_ahead="promo")
    receipt = service.observe(library.observations().drop(columns="shop"))
    assert stored(service) == ["tv", "none", "flyer"]
    assert not receipt.unused_columns


def test_an_input_may_have_its_own_column_beside_a_column_of_variables(model):
    table = days(["tv", "none"]).rename(columns={"sales": "value"}).assign(variable="sales")
    model.observe(table, known_ahead="promo")
    assert stored(model) == ["tv", "none"]
    assert list(model.observations(variable="sales").value) == [5, 5]


def test_a_scenario_takes_labels(model, refused):
    random = np.random.default_rng(0)
    kind = np.append(random.choice(2, 200), 0)
    sales = np.append(100 + 100 * kind[:-1] + random.normal(0, 2, 200), np.nan)
    table = days(np.array(["none", "tv"])[kind], sales=sales)
    model.observe(table, known_ahead="promo")
    model.refit()
    assumed = {"date": table.date.iloc[-1], "shop": "a", "promo": "tv"}
    plain, with_tv = model.forecast(horizon=1), model.scenario(assumed, horizon=1)
    assert with_tv["mean"][0] - plain["mean"][0] > 50
    with refused("promo", "has never been 'radio'; its labels are"):
        model.scenario(assumed | {"promo": "radio"})


def test_the_model_is_told_the_labels():
    model = lagcast.Forecaster(known_ahead="promo")
    model.observe(days(["none", "tv", "none"]))
    history = model._stream.view().history
    assert history.input_labels == {"promo": ("none", "tv")}
    assert list(history.inputs[:3, 0, 0]) == [0, 1, 0]


def test_a_step_of_several_rows_has_the_last_label_and_the_mean_of_a_flag():
    model = lagcast.Forecaster(known_ahead=["promo", "open"], step="1w")
    week = days(["none", "flyer", *["tv"] * 5]).assign(open=[True] * 6 + [False])
    model.observe(week[:3])
    model.status()
    model.observe(week[3:])
    history = model._stream.view().history
    assert history.input_names == ("open", "promo")
    assert history.inputs[0, 0] == pytest.approx([6 / 7, 2])
