"""Small named values that a stream's writers leave for each other, on any replica."""

from collections.abc import Callable, Mapping, Sequence

from lagcast.store.store import Store

MemoValues = Mapping[str, bytes | None]


class Memos:
    """They are deleted with the stream, and are no part of its data."""

    def __init__(self, store: Store, name: str) -> None:
        self._store, self._stream = store, store.stream(name)

    def read(self, keys: Sequence[str]) -> MemoValues:
        return dict(zip(keys, self._stream.read([f"memo/{key}" for key in keys]), strict=True))

    def update(self, keys: Sequence[str], change: Callable[[MemoValues], MemoValues]) -> None:
        """Durably write what `change` makes of the present values. It may run more than once."""
        stream = self._stream
        while True:
            before = self.read(keys)
            after = {key: value for key, value in change(before).items() if value != before[key]}
            if not after:
                return
            expect = {f"memo/{key}": before[key] for key in after}
            config = self._store.create(stream.name).stored["config"]
            changes = {f"memo/{key}": value for key, value in after.items()}
            if stream.backend.commit(stream.name, expect | {"config": config}, changes):
                return
