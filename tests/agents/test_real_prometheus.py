"""The real Prometheus, on loopback: it feeds a stream and scrapes that stream's forecast."""

import json
import re
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median

import httpx
import pytest
from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from tests.support.reading import stored
from tests.support.redis_servers import require_program
from tests.support.server import eventually, free_port

MANUAL = Path(__file__).parents[2] / "docs" / "integrations.md"


class Shop:
    """Fifty orders a second, each sample stamped so that a late scrape changes no rate."""

    open = True

    def collect(self):
        now = int(time.time())
        orders = CounterMetricFamily("orders", "", labels=[])
        orders.add_metric([], 50 * now, timestamp=now)
        yield orders
        if self.open:
            yield GaugeMetricFamily("queue", "", value=7)


@contextmanager
def exporter(collector):
    registry = CollectorRegistry()
    registry.register(collector)
    server, _ = start_http_server(0, "127.0.0.1", registry)
    try:
        yield f"127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()


@contextmanager
def prometheus(folder, config):
    (folder / "prometheus.yml").write_text(json.dumps(config))
    address = f"127.0.0.1:{free_port()}"
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    with (folder / "prometheus.log").open("w") as log:
        process = subprocess.Popen(
            ["prometheus", *flags, f"--web.listen-address={address}"], cwd=folder, stderr=log
        )

    def query(expression):
        with suppress(httpx.TransportError, ValueError):
            url = f"http://{address}/api/v1/query"
            answer = httpx.get(url, params={"query": expression}, trust_env=False)
            return [float(found["value"][1]) for found in answer.json()["data"]["result"]]

    try:
        yield query
    finally:
        process.kill()
        process.wait()


def test_prometheus_feeds_a_stream_and_scrapes_its_forecast(server, stream_name, tmp_path):
    require_program("prometheus")
    path, shop = f"/v1/streams/{stream_name}", Shop()

    def values(variable):
        if server.http.get(path).is_success:
            return [row[3] for row in stored(server, stream_name) if row[2] == variable]
        return []

    with exporter(shop) as target:
        gauges = {
            "job_name": "forecasts",
            "metrics_path": f"{path}/gauges",
            "params": {"above": ["40", "60"], "horizon": ["2"]},
            "static_configs": [{"targets": [server.url.removeprefix("http://")]}],
            "scrape_interval": "3s",
        }
        writing = {
            "url": f"{server.url}{path}/prometheus",
            "write_relabel_configs": [
                {"source_labels": ["job"], "regex": "shop", "action": "keep"}
            ],
            "queue_config": {"batch_send_deadline": "200ms"},
            "metadata_config": {"send_interval": "1s"},
        }
        config = {
            "global": {"scrape_interval": "1s"},
            "scrape_configs": [
                {"job_name": "shop", "static_configs": [{"targets": [target]}]},
                gauges,
            ],
            "remote_write": [writing],
        }
        with prometheus(tmp_path, config) as query:
            eventually(lambda: len(values("orders_total")) >= 4)
            shop.open = False  # Prometheus now sends a stale marker
            seen = len(values("up"))
            eventually(lambda: len(values("up")) >= seen + 3)
            chance = 'lagcast_forecast_p_above{{variable="orders_total",threshold="{}"}}'.format
            low = eventually(lambda: query(chance(40)))
            assert median(low) > 0.8 and median(query(chance(60))) < 0.2
    assert values("orders_total") == pytest.approx([50] * len(values("orders_total")))
    assert set(values("queue")) == {7}
    assert stored(server, stream_name)[0][1] == f"instance={target},job=shop"
    assert "non-recoverable" not in (tmp_path / "prometheus.log").read_text()


def test_the_manuals_recipes_pass_promtool(tmp_path):
    require_program("promtool")
    recipes = re.findall(r"```yaml\n# (\S+)\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    for name, text in recipes:
        with (tmp_path / name).open("a") as file:
            file.write(text)
    (tmp_path / "lagcast.key").write_text("key")
    check = ["promtool", "check", "config", "prometheus.yml"]
    result = subprocess.run(check, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, "2 rules found" in result.stdout) == (0, True), result
