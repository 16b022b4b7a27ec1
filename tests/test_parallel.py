"""Work that is spread over threads."""

import multiprocessing
import subprocess
import sys
import threading

import numpy as np
import pytest

from lagcast_core import parallel
from lagcast_core.cancellation import Cancelled, cancelled_by, checkpoint
from lagcast_core.errors import InputError
from lagcast_core.forecasting import fit, predict
from lagcast_core.parallel import for_each, in_parallel
from tests.forecasting.fields import daily, hourly, total_of


@pytest.fixture
def use_threads(monkeypatch):
    def use(count):
        monkeypatch.setenv("LAGCAST_THREADS", str(count))
        parallel._helpers.cache_clear()

    yield use
    parallel._helpers.cache_clear()


def meet():
    meeting = threading.Barrier(2, timeout=60)
    for_each(lambda _: meeting.wait(), range(2))


def test_items_run_side_by_side_and_come_in_order(use_threads):
    use_threads(2)
    meet()
    nested = in_parallel(lambda row: [*in_parallel(lambda n: row * n, range(9))], range(20))
    assert [*nested] == np.outer(range(20), range(9)).tolist()


def test_a_failure_or_a_stop_reaches_the_caller_and_ends_the_rest(use_threads):
    use_threads(3)
    begun, stop = [], threading.Event()
    with pytest.raises(ZeroDivisionError):
        for_each(lambda n: begun.append(n) or 1 / (n - 5), range(1000))
    assert len(begun) < 20

    def stopped(_):
        meeting.wait()
        with pytest.raises(Cancelled):
            checkpoint()

    meeting = threading.Barrier(3, stop.set, timeout=60)
    with cancelled_by(stop):
        for_each(stopped, range(3))


def test_an_abandoned_map_waits_for_nothing(use_threads):
    use_threads(2)
    begun, closed, in_time = threading.Event(), threading.Event(), []

    def work(number):
        if number == 1:
            begun.set()
            in_time.append(closed.wait(60))
        assert begun.wait(60)

    results = in_parallel(work, range(2))
    next(results)
    results.close()
    closed.set()
    parallel._helpers()[0].shutdown()
    assert in_time == [True]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_has_helpers_of_its_own(use_threads):
    use_threads(2)
    meet()
    child = multiprocessing.get_context("fork").Process(target=meet, daemon=True)
    child.start()
    child.join(90)
    assert child.exitcode == 0


def test_a_thread_that_outlives_the_main_one_does_its_work_alone(use_threads):
    use_threads(2)
    program = """
import threading
from lagcast_core.parallel import in_parallel
def late():
    threading.main_thread().join()
    print(sum(in_parallel(abs, range(9))))
threading.Thread(target=late).start()
"""
    assert subprocess.check_output([sys.executable, "-c", program], timeout=60).split() == [b"36"]


def test_a_bad_number_of_threads_is_named(use_threads):
    use_threads("all")
    with pytest.raises(InputError, match="LAGCAST_THREADS"):
        for_each(print, [])


def test_the_numbers_do_not_depend_on_the_threads(use_threads):
    history, series, found = hourly(daily(100, 1500, 1)), np.arange(1500), []
    for count in 1, 3:
        use_threads(count)
        outlook = predict(fit(history, 24), history)
        each, total = outlook.distribution(24, series), total_of(outlook, 24, [series])
        found.append([each.knots, total.knots])
    for alone, together in zip(*found, strict=True):
        np.testing.assert_array_equal(alone, together)
