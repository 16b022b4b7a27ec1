"""Runs the scripts in examples/, whose cells the README and the guides quote with their output."""

import io
import os
import re
from contextlib import chdir, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

ROOT = Path(__file__).parents[2]
PAGES = {
    "links": ROOT / "README.md",
    "shops": ROOT / "docs/guides/demand.md",
    "sensors": ROOT / "docs/guides/sensors.md",
    "disks": ROOT / "docs/guides/capacity.md",
}
# A block of Python, and the block of text that follows it at once.
QUOTED_CELL = re.compile(r"```python\n((?:(?!```).)*)```\n\n```text\n(.*?)```", re.S)


class Example(NamedTuple):
    names: dict  # what the script has defined
    printed: dict  # by each cell's code


def run_example(name, folder, url=""):
    """A cell begins with a line `# %% its title`, as editors have it."""
    script, example = ROOT / f"examples/{name}.py", Example({}, {})
    with chdir(folder), patch.dict(os.environ, LAGCAST_URL=url):
        for cell in re.split(r"^# %%.*\n", script.read_text(), flags=re.M):
            with redirect_stdout(io.StringIO()) as output:
                exec(cell, example.names)
            example.printed[cell.strip()] = output.getvalue()
    return example


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)
