"""Builds `docker/Dockerfile` with buildah and runs the image: `python -m tests.docker.image`.

It needs root, buildah, debootstrap, and access to Debian's packages and PyPI, but no container
engine or image registry. Plain Debian with its own Python stands in for the two base images. All
images live in a temporary folder, so the stand-ins never shadow the real ones.
"""

import json
import secrets
import shutil
import ssl
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from tests.support.server import eventually, free_port

ROOT = Path(__file__).parents[2]
DOCKERFILE = ROOT / "docker/Dockerfile"
CERTIFICATES = "etc/ssl/certs/ca-certificates.crt"


class Buildah:
    def __init__(self, folder):
        self.command = ["buildah", "--storage-driver=vfs", f"--root={folder}/images"]
        self.command.append(f"--runroot={folder}/state")

    def __call__(self, *arguments):
        return subprocess.check_output([*self.command, *arguments], text=True).strip()

    def add_image(self, name, files):
        container = self("from", "scratch")
        self("add", "--quiet", container, files, "/")
        self("config", "--env=PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", container)
        self("commit", "--quiet", "--rm", container, f"docker.io/library/{name}")


def add_stand_ins(buildah, files):
    """The image that runs has no pip and no compiler, so it shows what the package lacks."""
    lines = DOCKERFILE.read_text().splitlines()
    builds, runs = (line.split()[1] for line in lines if line.startswith("FROM"))
    packages = "--include=python3,python-is-python3,ca-certificates"
    quiet = {"check": True, "stdout": subprocess.DEVNULL}
    subprocess.run(["debootstrap", "--variant=minbase", packages, "bookworm", files], **quiet)
    buildah.add_image(runs, files)
    install = ["apt-get", "install", "-y", "--no-install-recommends", "python3-pip", "python3-venv"]
    subprocess.run(["chroot", files, *install], **quiet)
    # Whatever this machine trusts, such as a company's proxy to PyPI.
    shutil.copy(ssl.get_default_verify_paths().cafile or f"/{CERTIFICATES}", files / CERTIFICATES)
    buildah.add_image(builds, files)


class Container:
    """With the image's own user, command and environment, except that it listens on loopback."""

    def __init__(self, buildah, image, volume):
        self.config = json.loads(buildah("inspect", "--type=image", image))["Docker"]["config"]
        self.key, port = secrets.token_hex(16), free_port()
        self.url, name = f"http://127.0.0.1:{port}", buildah("from", "--pull=never", image)
        # Or buildah mounts a throwaway volume there, in place of the one that it is given.
        buildah("config", "--volume=/data-", name)
        # An engine fills a new volume from the image, owner included.
        if not volume.exists():
            subprocess.run(["cp", "-a", f"{buildah('mount', name)}/data", volume], check=True)
        self._run = [*buildah.command, "run", "--isolation=chroot", f"--volume={volume}:/data"]
        self._run += ["--env=LAGCAST_HOST=127.0.0.1", f"--env=LAGCAST_PORT={port}"]
        self._run += [f"--env=LAGCAST_API_KEY={self.key}", name, "--"]

    def is_healthy(self):
        _, *command = self.config["Healthcheck"]["Test"]
        return subprocess.run([*self._run, *command], capture_output=True).returncode == 0

    @contextmanager
    def serving(self):
        """Gives the server's process, and ends with `kill -9`."""
        process = psutil.Popen([*self._run, *self.config["Entrypoint"], *self.config["Cmd"]])
        try:
            eventually(lambda: process.poll() is not None or self.is_healthy())
            assert process.poll() is None, "the service did not start"
            yield next(p for p in process.children(True) if p.name() == "lagcast")
        finally:
            for each in [*reversed(process.children(True)), process]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
            process.wait()

    def http(self):
        headers = {"Authorization": f"Bearer {self.key}"}
        return httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)


def check(buildah, volume):
    rows = [
        {"time": f"2025-01-{1 + hour // 24:02}T{hour % 24:02}:00", "price": hour // 5 % 3}
        for hour in range(480)
    ]
    rows = [row | {"units": 20 - 4 * row["price"]} for row in rows]
    settings = {"known_ahead": ["price"], "holidays": "DE", "timezone": "Europe/Berlin"}

    container = Container(buildah, "lagcast", volume)
    assert not container.is_healthy()
    with container.serving() as server, container.http() as http:
        assert set(server.uids()) == {int(container.config["User"])} != {0}
        assert http.get("/v1/streams", headers={"Authorization": ""}).status_code == 401
        assert "<title>" in http.get("/").raise_for_status().text
        http.put("/v1/streams/shop", json=settings).raise_for_status()
        http.post("/v1/streams/shop/observations", json=rows).raise_for_status()
        http.post("/v1/streams/shop/refit").raise_for_status()
        forecast = http.get("/v1/streams/shop/forecast").raise_for_status().json()
        assert forecast and not any(row["simple"] for row in forecast)
    assert (volume / "lagcast.db").exists()

    container = Container(buildah, "lagcast", volume)
    with container.serving(), container.http() as http:
        stored = http.get("/v1/streams/shop/observations").raise_for_status().json()
        assert len(stored) == 2 * len(rows)
        assert http.get("/v1/streams/shop/forecast").json() == forecast


def main():
    with tempfile.TemporaryDirectory(prefix="lagcast-image-") as name:
        folder, buildah = Path(name), Buildah(name)
        print("Making the stand-in base images...", flush=True)
        add_stand_ins(buildah, folder / "debian")
        print("Building the image...", flush=True)
        options = ["--isolation=chroot", "--pull=never", "--format=docker", "--tag=lagcast"]
        buildah("bud", *options, f"--ignorefile={DOCKERFILE}.dockerignore", "-f", DOCKERFILE, ROOT)
        print("Running it...", flush=True)
        check(buildah, folder / "volume")
    print("The image builds, serves as its own user behind its key, and keeps its data.")


if __name__ == "__main__":
    main()
