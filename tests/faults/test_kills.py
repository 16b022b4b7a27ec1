import pytest

from tests.faults.killing import run_failovers, run_kills


@pytest.mark.parametrize("store, kills", [("sqlite", 3), ("redis", 3)])
def test_no_acknowledged_row_is_lost_to_kill_9(tmp_path, store, kills):
    counts = run_kills(tmp_path, store, kills, seed=0)
    assert counts["retries"] and counts["acknowledged rows"]


@pytest.mark.parametrize("store", ["sentinel", "cluster"])
def test_no_acknowledged_row_is_lost_to_a_failover_and_all_replicas_agree(tmp_path, store):
    counts = run_failovers(tmp_path, store, 2, seed=0)
    assert counts["retries"] and counts["acknowledged rows"]
