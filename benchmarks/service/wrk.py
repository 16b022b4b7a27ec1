"""Load from `wrk`, which costs far less CPU than the servers it drives."""

import json
import statistics
import subprocess
import tempfile
from dataclasses import dataclass

_REPORT = """
done = function(summary, latency)
  local e = summary.errors
  print(summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3,
        e.connect + e.read + e.write + e.status + e.timeout)
end
"""


@dataclass(frozen=True)
class Result:
    rate: float  # requests a second
    p99: float  # milliseconds


def run(url, script, connections, seconds):
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as file:
        file.write(script + _REPORT)
        file.flush()
        options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=30s", "-s", file.name]
        output = subprocess.check_output(["wrk", *options, url], text=True)
    rate, p99, errors = map(float, output.splitlines()[-1].split())
    if errors:
        raise RuntimeError(f"{errors:.0f} requests failed:\n{output}")
    return Result(rate, p99)


def median(results):
    return Result(
        *(statistics.median(getattr(r, name) for r in results) for name in ("rate", "p99"))
    )


def gets(paths, *, unique=False):
    """Ask for the paths in turn. With `unique`, no two requests are the same, so none is cached."""
    return f"""
local paths, n = {_strings(paths)}, 0
request = function()
  n = n + 1
  return wrk.format("GET", paths[n % #paths + 1]{' .. "&_=" .. os.time() .. n' if unique else ""})
end
"""


def posts(path, pieces, first_time):
    """Post the pieces joined by an ISO time, which is a minute later with each request."""
    return f"""
local pieces, time = {_strings(pieces)}, {first_time}
request = function()
  time = time + 60
  local body = table.concat(pieces, os.date("!%Y-%m-%dT%H:%M:%SZ", time))
  return wrk.format("POST", "{path}", {{["Content-Type"] = "application/json"}}, body)
end
"""


def _strings(texts):
    return "{" + ",".join(map(json.dumps, texts)) + "}"
