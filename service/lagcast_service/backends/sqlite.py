"""The embedded backend: one SQLite file."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from lagcast.store.errors import StoreUnavailable, UnreadableStore

APPLICATION_ID = int.from_bytes(b"lagc")
BUSY_SECONDS = 30

SCHEMA = f"""
PRAGMA page_size = 8192;
BEGIN IMMEDIATE;
PRAGMA application_id = {APPLICATION_ID};
CREATE TABLE IF NOT EXISTS entries (
    stream TEXT NOT NULL, key TEXT NOT NULL, value BLOB NOT NULL, UNIQUE (stream, key)
);
COMMIT;
"""

# Hops from stream to stream along the index; SELECT DISTINCT would visit every key.
NAMES = """
WITH RECURSIVE names(name) AS (
    SELECT min(stream) FROM entries
    UNION ALL
    SELECT (SELECT min(stream) FROM entries WHERE stream > name) FROM names WHERE name NOT NULL
)
SELECT name FROM names WHERE name NOT NULL
"""

# SQLite before 3.35 needs the conflict's columns named.
PUT = """
INSERT INTO entries VALUES (?, ?, ?) ON CONFLICT (stream, key) DO UPDATE SET value = excluded.value
"""


class SqliteBackend:
    """Writes share one connection: before 3.51.3, two writers can corrupt a write-ahead log."""

    holds_objects = False

    def __init__(self, path: Path) -> None:
        self._path = path
        self._idle_readers: list[sqlite3.Connection] = []
        self._writing = threading.Lock()
        with self._failures():
            self._writer = self._connect()
            if self._writer.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
                if self._writer.execute("SELECT 1 FROM sqlite_schema").fetchone():
                    self._writer.close()
                    raise UnreadableStore(f"{path} is another program's SQLite database")
                self._writer.executescript(SCHEMA)
            # Every time, because a backup made with VACUUM INTO comes without it.
            self._writer.execute("PRAGMA journal_mode = WAL").fetchall()

    def names(self) -> list[str]:
        with self._reader() as connection:
            return [name for (name,) in connection.execute(NAMES)]

    def read(self, stream: str, keys: Sequence[str]) -> list[bytes | None]:
        with self._reader() as connection:
            return _select(connection, stream, keys)

    def commit(
        self, stream: str, expect: Mapping[str, bytes | None], changes: Mapping[str, bytes | None]
    ) -> bool:
        if not changes:  # whatever was read is on disk
            return True
        with self._transaction() as connection:
            if _select(connection, stream, list(expect)) != list(expect.values()):
                return False
            connection.executemany(
                "DELETE FROM entries WHERE stream = ? AND key = ?",
                [(stream, key) for key, value in changes.items() if value is None],
            )
            connection.executemany(
                PUT, [(stream, key, value) for key, value in changes.items() if value is not None]
            )
        return True

    def drop(self, stream: str) -> bool:
        with self._transaction() as connection:
            return connection.execute("DELETE FROM entries WHERE stream = ?", [stream]).rowcount > 0

    def purge(self) -> None:
        """Deleted pages are overwritten, but the write-ahead log keeps their earlier versions."""
        with self._writing, suppress(sqlite3.OperationalError):
            # Beside a long reader, such as a backup, give up rather than hold up the writers.
            self._writer.execute("PRAGMA busy_timeout = 200")
            try:
                self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            finally:
                self._writer.execute(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000}")

    def ping(self) -> None:
        with self._reader() as connection:
            connection.execute("SELECT 1 FROM entries LIMIT 1").fetchall()

    def close(self) -> None:
        while self._idle_readers:
            self._idle_readers.pop().close()
        with self._writing:
            self._writer.close()

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        connection.executescript(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;"
            f"PRAGMA journal_size_limit = {64 << 20}"
        )
        return connection

    @contextmanager
    def _reader(self) -> Iterator[sqlite3.Connection]:
        with self._failures():
            try:
                connection = self._idle_readers.pop()
            except IndexError:
                connection = self._connect()
            try:
                yield connection
            finally:
                self._idle_readers.append(connection)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._writing, self._failures(), self._writer:
            self._writer.execute("BEGIN IMMEDIATE")
            yield self._writer

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise StoreUnavailable(f"SQLite store {self._path.name}: {error}") from error


def _select(connection: sqlite3.Connection, stream: str, keys: Sequence[str]) -> list[bytes | None]:
    slots = ", ".join("?" * len(keys))
    query = f"SELECT key, value FROM entries WHERE stream = ? AND key IN ({slots})"
    found = dict(connection.execute(query, [stream, *keys]).fetchall())
    return [found.get(key) for key in keys]
