import re
import subprocess
import sys

from tests.api.samples import Stream, field
from tests.support.server import Server


def test_the_page_needs_no_other_host(server):
    links = re.findall(r'(?:src|href)="([^"]+)"', server.http.get("/docs").text)
    assert links
    assert all(link.startswith("/") and server.http.get(link).is_success for link in links)


def test_every_example_works(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    operations = [
        (method, path, operation)
        for path in sorted(paths, key=lambda path: not path.endswith("/observations"))
        for method, operation in paths[path].items()
        if path.startswith("/v1") and method != "delete" and not path.endswith("/prometheus")
    ]
    for method, path, operation in operations:
        query = {
            parameter["name"]: next(iter(parameter["examples"].values()))["value"]
            for parameter in operation.get("parameters", ())
            if "examples" in parameter
        }
        url = path.format(stream=query.pop("stream", None), plan=query.pop("plan", None))
        content = operation.get("requestBody", {}).get("content", {})
        bodies = [
            {"json" if media == "application/json" else "content": about["example"]}
            for media, about in content.items()
            if "example" in about
        ]
        assert bodies or not content, path
        for body in bodies or [{}]:
            response = server.http.request(method, url, params=query, **body)
            assert response.is_success, (method, path, response.text)
    assert server.http.delete("/v1/streams/example").is_success


def test_schemathesis_finds_no_server_error(tmp_path):
    # Most requests go to a stream with a model, so that they get past the 404.
    (tmp_path / "schemathesis.toml").write_text(
        'hooks = "hooks.py"\n'
        '[[operations]]\nexclude-method = "DELETE"\nparameters = { "path.stream" = "fuzzed" }\n'
    )
    (tmp_path / "hooks.py").write_text(
        "import schemathesis\n"
        'schemathesis.serializer.alias("application/x-protobuf", "application/octet-stream")\n'
    )
    with Server(tmp_path) as server:
        stream = Stream(server, "fuzzed")
        stream.observe(field())
        stream.refit()
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
        command += ["--checks=not_a_server_error,response_schema_conformance", "--seed=1"]
        command += ["--phases=examples,fuzzing", "--max-examples=15"]
        command += ["--suppress-health-check=all", "--request-timeout=180"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
