"""Answers that depend only on a stream's state are computed once for each state."""

from collections.abc import Callable, Coroutine
from typing import Any, get_origin
from urllib.parse import parse_qsl

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel

from lagcast.limits import MIB
from lagcast_core.cache import Section
from lagcast_service.api.context import check_parameters, streams_of
from lagcast_service.streams.status import answer_version

HEAD = "lagcast.head"  # in the scope: the stream's head, read after the request came
_CACHE_BYTES = 32 * MIB
_LARGEST_ANSWER = 4 * MIB
_ENTRY_BYTES = 1_000

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

# (path, query, Accept) -> (stream version, answer)
_answers: Section[tuple[str, Response]] = Section(most_bytes=_CACHE_BYTES)


class CachedRoute(APIRoute):
    """A GET under `{stream}`. Each request still asks the store for the stream's version.

    Its endpoint takes the request, the stream's name and perhaps a query, and gives a response.
    It is called directly, as FastAPI's general way costs more than most answers do.
    """

    def get_route_handler(self) -> Handler:
        if self.methods != {"GET"}:
            return super().get_route_handler()
        readers = [_reader(one.field_info.annotation) for one in self.dependant.query_params]

        async def answer(request: Request) -> Response:
            scope, stream = request.scope, request.path_params["stream"]
            scope[HEAD] = await streams_of(request).head(stream)
            version = answer_version(scope[HEAD])
            key = scope["path"], scope["query_string"], request.headers.get("accept", "")
            kept = _answers.get(key)
            if kept and kept[0] == version:
                return kept[1]
            given = parse_qsl(scope["query_string"].decode("latin-1"), keep_blank_values=True)
            check_parameters(self, dict(given))
            queries = [read(given) for read in readers]
            response: Response = await self.endpoint(request, stream, *queries)
            size = _ENTRY_BYTES + sum(map(len, key)) + len(response.body)
            if response.status_code == 200 and response.body and size <= _LARGEST_ANSWER:
                _answers.put(key, (version, response), size)
            return response

        return answer


def _reader(model: Any) -> Callable[[list[tuple[str, str]]], BaseModel]:
    fields = model.model_fields.items()
    lists = [field.alias or name for name, field in fields if get_origin(field.annotation) is list]

    def read(given: list[tuple[str, str]]) -> BaseModel:
        values: dict[str, Any] = {name: [] for name in lists}
        for name, value in given:
            if name in lists:
                values[name].append(value)
            else:
                values[name] = value
        query: BaseModel = model.model_validate({k: v for k, v in values.items() if v != []})
        return query

    return read
