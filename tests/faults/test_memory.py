"""Running out of memory is an error, never the end of the process."""

import subprocess
import sys

import pytest

# The cap rises in small steps, so that each allocation in turn is the one that fails.
SCRIPT = """
import resource, numpy as np, psutil
from lagcast_core.observations import Observations
from lagcast.store.parts import decode, encode

codes, values = np.zeros(1 << 20, np.int32), np.random.default_rng(0).random(1 << 20)
rows = Observations("steps", np.arange(1 << 20), codes, codes, values, ("a",), ("v",))
used, failures = psutil.Process().memory_info().data, 0
while True:
    resource.setrlimit(resource.RLIMIT_DATA, (used + (failures << 21), resource.RLIM_INFINITY))
    try:
        last = decode(encode(rows)).rows.value[-1]
        break
    except MemoryError:
        failures += 1
assert failures > 5 and last == values[-1]
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this limit")
def test_packing_rows_under_a_memory_cap_raises():
    result = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
