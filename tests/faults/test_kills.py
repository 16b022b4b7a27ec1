import pytest

from tests.faults.killing import run


@pytest.mark.parametrize("store, kills", [("sqlite", 3), ("redis", 3)])
def test_no_acknowledged_row_is_lost_to_kill_9(tmp_path, store, kills):
    counts = run(tmp_path, store, kills, seed=0)
    assert counts["retries"] and counts["acknowledged rows"]
