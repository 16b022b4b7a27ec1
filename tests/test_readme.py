"""The README's requests run as written, and the docs link only to what exists."""

import json
import re
import subprocess

import pytest

from tests.support.examples import ROOT, blocks
from tests.support.redis_servers import require_program


def test_the_curl_example(server):
    require_program("curl")
    (code,) = (block for block in blocks("README.md", "sh") if "curl" in block)
    code = code.replace("localhost:8000", f"127.0.0.1:{server.port}")
    printed = subprocess.check_output(["sh", "-ec", code], text=True)
    server.http.delete("/v1/streams/air")
    receipt, end = json.JSONDecoder().raw_decode(printed)
    assert receipt["accepted"] == 4
    rows = json.loads(printed[end:])
    assert [row["simple"] for row in rows] == [True] * 3
    for ahead, row in enumerate(rows, 1):  # from 31 and 35: between a level and a line
        assert 31 < row["mean"] < 35 + 4 * ahead and row["q10"] < 35 < row["q90"]
    assert rows[0]["time"] == "2026-03-01T02:00:00Z"


@pytest.mark.parametrize(
    "page", [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
