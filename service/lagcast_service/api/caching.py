"""Answers that depend only on a stream's state are computed once for each state."""

from collections.abc import Callable, Coroutine
from typing import Any

from cachetools import LRUCache
from fastapi import Request, Response
from fastapi.routing import APIRoute

from lagcast.limits import MIB
from lagcast_service.api.context import streams_of
from lagcast_service.streams.status import answer_version

_CACHE_BYTES = 32 * MIB
_LARGEST_ANSWER = 4 * MIB
_ENTRY_BYTES = 1_000

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

# (path, query, Accept) -> (stream version, answer, bytes held)
_answers: LRUCache[tuple[str, bytes, str], tuple[str, Response, int]] = LRUCache(
    _CACHE_BYTES, getsizeof=lambda entry: entry[2]
)


class CachedRoute(APIRoute):
    """A GET under `{stream}`. Each request still asks the store for the stream's version."""

    def get_route_handler(self) -> Handler:
        compute = super().get_route_handler()
        if self.methods != {"GET"}:
            return compute

        async def answer(request: Request) -> Response:
            scope = request.scope
            version = answer_version(await streams_of(request).head(scope["path_params"]["stream"]))
            key = scope["path"], scope["query_string"], request.headers.get("accept", "")
            kept = _answers.get(key)
            if kept and kept[0] == version:
                return kept[1]
            response = await compute(request)
            size = _ENTRY_BYTES + sum(map(len, key)) + len(response.body)
            if response.status_code == 200 and response.body and size <= _LARGEST_ANSWER:
                _answers[key] = version, response, size
            return response

        return answer
