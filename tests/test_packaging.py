"""Installed copies work away from the checkout."""

import json
import os
import site
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import daily_cycle
from tests.support.server import clean_environment

ROOT = Path(__file__).parents[1]


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *map(str, arguments)], check=True)


def run(target, *arguments):
    """With the dependencies at hand, but not the checkout: `-S` skips the editable install."""
    path = os.pathsep.join([str(target), *site.getsitepackages()])
    return subprocess.check_output(
        [sys.executable, "-S", *arguments],
        cwd=target.parent,
        env=clean_environment({"PYTHONPATH": path}),
        text=True,
    )


def git_url():
    if not (ROOT / ".git").exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_command_forecasts(source, tmp_path):
    target = tmp_path / "installed"
    if source == "wheel":
        pip("wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    pip(
        "install",
        "--no-deps",
        "--target",
        target,
        *(tmp_path.glob("*.whl") if source == "wheel" else [git_url()]),
    )
    daily_cycle(60).to_csv(tmp_path / "data.csv", index=False)
    run(target, target / "bin/lagcast", "forecast", "data.csv", "--horizon=2", "--output=out.json")
    rows = json.loads((tmp_path / "out.json").read_text())
    assert len(rows) == 16 and not any(row["simple"] for row in rows)
    assert (target / "lagcast_service/dashboard/assets/index.html").exists()


def test_the_client_installs_alone(tmp_path):
    target = tmp_path / "installed"
    pip("install", "--target", target, f"{git_url()}#subdirectory=clients/python")
    assert not (target / "numpy").exists()
    code = "import lagcast_client; lagcast_client.Client('http://localhost:8000').close()"
    subprocess.run([sys.executable, "-S", "-c", code], cwd=target, check=True)
