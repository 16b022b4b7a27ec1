"""The README's examples run as written, and the docs link only to what exists."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.redis_servers import require_program
from tests.support.server import Server

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text()


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("readme")) as server:
        yield f"127.0.0.1:{server.port}"


def example(language, containing, address):
    (code,) = (c for c in re.findall(rf"```{language}\n(.*?)```", README, re.S) if containing in c)
    return code.replace("localhost:8000", address)


def test_the_curl_example(address):
    require_program("curl")
    printed = subprocess.check_output(["sh", "-ec", example("sh", "curl", address)], text=True)
    receipt, end = json.JSONDecoder().raw_decode(printed)
    assert receipt["accepted"] == 4
    rows = json.loads(printed[end:])
    assert [row["simple"] for row in rows] == [True] * 3
    for ahead, row in enumerate(rows, 1):  # from 31 and 35: between a level and a line
        assert 31 < row["mean"] < 35 + 4 * ahead and row["q10"] < 35 < row["q90"]
    assert rows[0]["time"] == "2026-03-01T02:00:00Z"


def test_the_library_example():
    exec(example("python", "import lagcast", ""), found := {})
    assert found["week"]["mean"].tolist() == pytest.approx([65] + [40] * 6, abs=1)
    assert found["month"]["mean"].tolist() == pytest.approx([30 * 40 + 4 * 25], rel=0.02)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
