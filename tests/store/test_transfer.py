"""Export and import."""

import subprocess

import numpy as np
import pytest

from lagcast.store import archive
from lagcast.store.archive import export_stream, import_stream
from lagcast.store.contents import PLACES
from lagcast.store.models import pack, unpack
from lagcast_core.errors import InputError
from lagcast_service.backends import open_store
from tests.store.rows import ramp, stored, table
from tests.support.server import LAGCAST, clean_environment

pytestmark = pytest.mark.usefixtures("tiny_segments")


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "BYTES_AT_ONCE", 500)
    with open_store(str(tmp_path / "source.db")) as store:
        store.put_settings("s", {"kind": "events"}, events=True)
        store.change("s", lambda change: change.put(PLACES, {"edges": [["a", "b", 2.0]]}))
        for start in range(0, 200, 20):
            store.append("s", table(ramp(start, start + 20)), key=str(start))
        store.publish("s", store.head("s"), pack({"model": {"w": np.ones(2)}}), "1", (1, 1))
        yield store


@pytest.mark.parametrize("connect", ["sqlite", "redis_server", "redis_cluster"], indirect=True)
def test_a_whole_stream_moves_to_any_store(source, store, tmp_path):
    before = export_stream(source.stream("s"), tmp_path / "file")
    after = import_stream(store.stream("t"), tmp_path / "file")
    assert after == store.head("t") and after.incarnation != before.incarnation
    assert (after.settings, after.events, after.model) == ({"kind": "events"}, True, before.model)
    assert after.is_fitted_through(after.revision)
    assert store.document("t", PLACES) == source.document("s", PLACES)
    assert unpack(store.model("t")[1])["model"]["w"].tolist() == [1, 1]
    assert store.append("t", table(ramp(20, 40)), key="20").repeated
    assert stored(store, "t") == ramp(0, 200)
    with pytest.raises(InputError, match="exists already"):
        import_stream(store.stream("t"), tmp_path / "file")
    assert stored(store, "t") == ramp(0, 200)


def test_an_export_is_one_instant_though_compaction_overtakes_it(source, tmp_path, monkeypatch):
    stream, interruptions = source.stream("s"), [1, 2]
    read_all = stream.read_all

    def overtaken(head, keys):
        if interruptions and keys and keys[0].startswith("piece/"):
            source.retract("s", stop=30 * interruptions.pop(0))
        return read_all(head, keys)

    monkeypatch.setattr(stream, "read_all", overtaken)
    export_stream(stream, tmp_path / "file")
    assert import_stream(source.stream("copy"), tmp_path / "file").rows == 140
    assert stored(source, "copy") == ramp(60, 200)


@pytest.mark.parametrize("damage", ["cut short", "one bit", "version", "encryption", "method"])
def test_a_damaged_file_leaves_nothing_behind(source, tmp_path, damage):
    path = tmp_path / "file"
    head = export_stream(source.stream("s"), path)
    data = bytearray(path.read_bytes())
    if damage == "cut short":
        del data[-100:]
    elif damage == "one bit":
        data[data.index(source.stream("s").read_all(head, head.log_keys())[-1]) + 20] ^= 1
    else:
        offset = {"version": 6, "encryption": 8, "method": 10}[damage]
        data[data.rindex(b"PK\1\2") + offset] = 101  # in the last entry of the zip's directory
    path.write_bytes(data)
    with pytest.raises(InputError, match="not a whole lagcast export"):
        import_stream(source.stream("copy"), path)
    assert source.names() == ["s"]


def test_the_commands(source, redis_server, tmp_path):
    def lagcast(*arguments):
        command, env = [*LAGCAST, *arguments], clean_environment()
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    assert "no store at lagcast.db" in lagcast("export", "file", "--stream", "s").stderr
    assert "has: s" in lagcast("export", "file", "--stream", "x", "--store", "source.db").stderr
    assert lagcast("export", "file", "--stream", "s", "--store", "source.db").returncode == 0
    assert (
        "200 observations as 's'" in lagcast("import", "file", "--store", redis_server.url).stdout
    )
    with open_store(redis_server.url) as target:
        assert stored(target) == ramp(0, 200)
        target.delete("s")
