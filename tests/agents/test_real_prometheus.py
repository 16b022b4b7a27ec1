"""The real Prometheus, on loopback: it feeds a stream and scrapes that stream's forecast."""

import json
import re
import subprocess
import time
from contextlib import contextmanager, suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median

import httpx
import numpy as np
import pytest
import yaml
from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from tests.support.reading import scrape, stored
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


def write_recipes(folder):
    """The manual's files. Gives its scrape job."""
    for name, text in re.findall(r"```yaml\n# (\S+)\n(.*?)```", MANUAL.read_text(), re.DOTALL):
        with (folder / name).open("a") as file:
            file.write(text)
    (folder / "lagcast.key").write_text("key")
    return yaml.safe_load((folder / "prometheus.yml").read_text())["scrape_configs"][0]


def post_disks(server, stream, disks, first, stop):
    """Each host's samples, 15 s apart from a midnight."""
    lines = [
        f"disk,instance={host},job=node used_percent={values[at]} {1_704_067_200 + 15 * at}"
        for at in range(first, stop)
        for host, values in disks.items()
    ]
    query = {"bucket": stream, "precision": "s"}
    server.http.post("/api/v2/write", params=query, content="\n".join(lines)).raise_for_status()
    server.http.post(f"/v1/streams/{stream}/refit").raise_for_status()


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
    write_recipes(tmp_path)
    check = ["promtool", "check", "config", "prometheus.yml"]
    result = subprocess.run(check, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, "4 rules found" in result.stdout) == (0, True), result


def test_the_manuals_alerts_fire_for_the_right_hosts(server, stream_name, tmp_path):
    require_program("prometheus")
    steps, job = np.arange(1500), write_recipes(tmp_path)
    shapes = {
        "calm": 50,
        "filling": 45 + (steps - 900).clip(0) / 15,
        "odd": 50 + 9 * (steps == 1499),
    }
    random = np.random.default_rng(0)
    disks = {host: shape + random.normal(0, 0.05, 1500) for host, shape in shapes.items()}
    post_disks(server, stream_name, disks, 0, 1500)
    job["metrics_path"] = f"/v1/streams/{stream_name}/gauges"
    job["params"]["variable"] = ["disk.used_percent"]
    job["static_configs"] = [{"targets": [server.url.removeprefix("http://")]}]
    pace = {"scrape_interval": "5s", "evaluation_interval": "1s"}
    config = {"global": pace, "rule_files": ["forecasts.yml"], "scrape_configs": [job]}
    with prometheus(tmp_path, config) as query:
        eventually(lambda: query('ALERTS{alertname="ForecastIsOld"}'))
        for alert, hosts in [
            ("DiskMayFill", "filling"),
            ("DiskFullWithinAnHour", "filling"),
            ("OddReading", "odd filling"),  # a disk that was steady and has begun to fill drifts
        ]:
            for host in hosts.split():
                eventually(partial(query, f'ALERTS{{alertname="{alert}",instance="{host}"}}'))
            assert len(query(f'ALERTS{{alertname="{alert}"}}')) == len(hosts.split())
        assert len(query('lagcast_forecast_anomaly_score{job="node"}')) == 3


def test_a_filling_disk_alerts_before_predict_linear_and_a_nightly_one_never(
    server, stream_name, tmp_path
):
    """From 01:00 both gain 17 points an hour. Every night at 02:30, `nightly` gives them back."""
    require_program("promtool")
    day, hour = 5760, 240
    steps, onset = np.arange(4 * day), 3 * day + hour
    night = steps % day - hour
    gained = {"filling": (steps - onset).clip(0), "nightly": night.clip(0) * (night < 1.5 * hour)}
    random = np.random.default_rng(0)
    disks = {
        host: 50 + 17 * rise / hour + random.normal(0, 0.05, len(steps))
        for host, rise in gained.items()
    }
    asked = write_recipes(tmp_path)["params"] | {"variable": "disk.used_percent"}
    scrapes, chances = range(onset, onset + 2 * hour, 20), {host: [] for host in disks}
    for first, last in pairwise([-1, *scrapes]):
        post_disks(server, stream_name, disks, first + 1, last + 1)
        for sample in scrape(server, stream_name, **asked):
            if sample.name == "lagcast_forecast_p_crossing":
                chances[sample.labels["instance"]].append(sample.value)

    def firing(alert, expression, host):
        """The minutes after the onset at which Prometheus's engine has it firing."""
        rule = {"alert": alert, "expr": expression}
        (tmp_path / "rule.yml").write_text(json.dumps({"groups": [{"name": "x", "rules": [rule]}]}))
        series = {
            f'used{{instance="{host}"}}': disks[host][onset - hour : scrapes[-1] + 1],
            f'lagcast_forecast_p_crossing{{instance="{host}",threshold="90"}}': np.append(
                np.zeros(hour), np.repeat(chances[host], 20)
            ),
        }
        inputs = [
            {"series": s, "values": " ".join(map("{:f}".format, v))} for s, v in series.items()
        ]
        silent = [{"eval_time": f"{60 + minute}m", "alertname": alert} for minute in range(116)]
        case = {"interval": "15s", "input_series": inputs, "alert_rule_test": silent}
        (tmp_path / "case.yml").write_text(
            json.dumps({"rule_files": ["rule.yml"], "tests": [case]})
        )
        run = ["promtool", "test", "rules", "case.yml"]
        told = subprocess.run(run, cwd=tmp_path, capture_output=True, text=True)
        times = re.findall(r"time: (\d+)h(?:(\d+)m)?", told.stdout + told.stderr)
        assert bool(times) == bool(told.returncode), told
        return [60 * int(hours) + int(minutes or 0) - 60 for hours, minutes in times]

    rule = yaml.safe_load((tmp_path / "forecasts.yml").read_text())["groups"][0]["rules"][0]
    ours, theirs = (
        {host: firing(rule["alert"], expression, host) for host in disks}
        for expression in (rule["expr"], "predict_linear(used[1h], 4 * 3600) > 90")
    )
    assert ours["filling"][0] <= theirs["filling"][0]
    assert theirs["nightly"] and not ours["nightly"]
