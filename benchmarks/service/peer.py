"""The bare FastAPI app that the service is measured against."""

import subprocess
import sys
from contextlib import contextmanager, suppress
from datetime import datetime

import httpx
from fastapi import FastAPI
from pydantic import BaseModel

from tests.support.server import eventually, free_port

app = FastAPI()


class Row(BaseModel):
    time: datetime
    location: str
    variable: str
    value: float | None


@app.get("/")
async def nothing():
    return {"ok": True}


@app.post("/validate")
async def validate(rows: list[Row]):
    return {"accepted": len(rows)}


@contextmanager
def running_peer():
    url = f"http://127.0.0.1:{(port := free_port())}"
    options = ["--port", str(port), "--log-level", "error", "--no-access-log", "--no-proxy-headers"]

    def is_up():
        with suppress(httpx.TransportError):
            return httpx.get(url, trust_env=False).is_success

    with subprocess.Popen([sys.executable, "-m", "uvicorn", f"{__name__}:app", *options]) as peer:
        try:
            eventually(is_up)
            yield url
        finally:
            peer.terminate()
