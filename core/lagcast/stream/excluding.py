"""Changing a stream's exclusions."""

from collections.abc import Callable
from typing import Any

from lagcast.answers.exclusions import checked_exclusions
from lagcast.limits import MAX_EXCLUSIONS
from lagcast.reading import Content, ReadOptions
from lagcast.reading.exclusions import read_exclusions
from lagcast.store import Change, Outdated
from lagcast.store.contents import EXCLUSIONS
from lagcast.stream.stream import Stream, again_if_outdated
from lagcast_core.errors import LimitError, NotFound
from lagcast_core.window.places import Exclusion


def put_exclusions(
    stream: Stream[Any],
    table: Content,
    content_type: str | None,
    options: ReadOptions,
    *,
    adding: bool = False,
) -> dict[str, int]:
    """In place of the stream's, or `adding` to them. A row that it has already counts once."""

    def attempt() -> int:
        view, intake = stream.view(), stream.intake()
        rows = read_exclusions(table, content_type, options, intake.target)
        locations, _ = stream.store.snapshot(stream.name).ids()
        new = checked_exclusions(rows, view, stream.all_places(), locations)

        def edit(change: Change) -> int:
            if not change.head.only_grew_from(view.head):
                raise Outdated("the stream changed while the table was being read")
            return _edit(change, lambda before: [*before, *new] if adding else new)

        return stream.store.change(stream.name, edit)

    return {"rows": again_if_outdated(attempt)}


def delete_exclusion(stream: Stream[Any], exclusion: str) -> None:
    def without(before: list[Exclusion]) -> list[Exclusion]:
        if len(after := [one for one in before if one.id != exclusion]) == len(before):
            raise NotFound(f"there is no exclusion {exclusion[:64]!r}", field="id")
        return after

    stream.store.change(stream.name, lambda change: _edit(change, without))


def _edit(change: Change, edit: Callable[[list[Exclusion]], list[Exclusion]]) -> int:
    before = change.get(EXCLUSIONS)
    after = sorted(
        {one.id: one for one in edit(before)}.values(), key=lambda one: (one.start, one.id)
    )
    if len(after) > MAX_EXCLUSIONS:
        raise LimitError(f"a stream may have {MAX_EXCLUSIONS:,} exclusions")
    if after != before:
        change.put(EXCLUSIONS, after)
        # As after a change of settings, the next model builds on nothing that this one has learnt.
        change.configure(settings_version=change.config.settings_version + 1)
    return len(after)
