import re
from pathlib import Path

from tests.support.server import Server

MANUAL = Path(__file__).parents[2] / "docs" / "client.md"


def test_the_examples_run_as_written(tmp_path, capsys):
    examples = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    with Server(tmp_path) as server:
        exec("\n".join(examples).replace("http://localhost:8000", server.url), {})
    printed = capsys.readouterr().out
    assert printed.startswith("200 ") and "accepted=7" in printed
