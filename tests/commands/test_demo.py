import re
import socket

import pytest

from tests.support.commands import lagcast
from tests.support.server import free_port


def test_the_demo_forecasts_a_live_field_and_leaves_nothing_running():
    port = free_port()
    output = lagcast("demo", "--port", port, "--steps", 3, "--interval", 0).stdout
    assert "simulated" in output.splitlines()[0]
    assert f"http://127.0.0.1:{port}/#stream=" in output
    live = re.findall(r"^(\S+) +forecast +([\d.]+) .* observed +([\d.]+)", output, re.MULTILINE)
    assert len({time for time, _, _ in live}) == 3
    assert [float(row[1]) for row in live] == pytest.approx([float(row[2]) for row in live], 0.5)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


def test_the_demo_does_not_feed_a_service_that_already_runs(server):
    assert "choose another" in lagcast("demo", "--port", server.port, code=1).stderr
