import math

import pytest

from lagcast.settings import Settings
from lagcast_core.errors import InputError


@pytest.mark.parametrize(
    "body",
    [
        {"step": "5m"},
        {"step": 1.5},
        {"horizon": 0},
        {"horizon": True},
        {"window": [3]},
        {"timezone": "Europe"},
        {"timezone": "../../etc/passwd"},
        {"timezone": "a\0b"},
        {"bounds": {"v": [2, 1]}},
        {"bounds": {"v": [math.nan, 1]}},
        {"refit_every": "10"},
        {"model": {"lag": 3}},
        {"stpe": "1h"},
    ],
)
def test_a_bad_setting_is_named(body):
    with pytest.raises(InputError) as refusal:
        Settings.checked(body)
    assert refusal.value.field == next(iter(body))


@pytest.mark.parametrize("bounds", [[0, None], {"v": [0, None]}, {"v": {"min": 0}}])
def test_spellings_of_a_bound_survive_being_stored(bounds):
    stored = Settings.checked({"bounds": bounds}).stated()
    assert Settings.checked(stored).rules().bounds_of(["v"]).tolist() == [[0, math.inf]]
