"""Logic written once, for blocking and async callers alike.

A procedure is a generator that does no network I/O itself. It yields a `Call` and is sent the
outcome, or yields a number of seconds to pause. `Blocking` and `Awaiting` carry procedures out.
"""

import asyncio
import functools
import time
from collections.abc import Callable, Coroutine, Generator
from contextlib import closing
from dataclasses import dataclass
from typing import IO, Any, Concatenate, Generic, ParamSpec, Self, TypeVar, cast, overload

import httpx

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Call:
    """One HTTP request. A successful answer's body is streamed into `sink`, if there is one."""

    arguments: dict[str, Any]
    sink: IO[bytes] | None = None


Outcome = httpx.Response | httpx.RequestError
Procedure = Generator[Call | float, Any, T]


class Blocking:
    _http: httpx.Client

    def _run(self, procedure: Procedure[T]) -> T:
        outcome = None
        with closing(procedure):
            while True:
                try:
                    step = procedure.send(outcome)
                except StopIteration as finished:
                    return cast(T, finished.value)
                outcome = self._perform(step)

    def _perform(self, step: Call | float) -> Outcome | None:
        if not isinstance(step, Call):
            time.sleep(step)
            return None
        try:
            with self._http.stream(**step.arguments) as response:
                if step.sink is not None and response.is_success:
                    step.sink.writelines(response.iter_bytes())
                else:
                    response.read()
        except httpx.RequestError as failure:
            return failure
        return response


class Awaiting:
    _http: httpx.AsyncClient

    async def _run(self, procedure: Procedure[T]) -> T:
        outcome = None
        with closing(procedure):
            while True:
                try:
                    step = procedure.send(outcome)
                except StopIteration as finished:
                    return cast(T, finished.value)
                outcome = await self._perform(step)

    async def _perform(self, step: Call | float) -> Outcome | None:
        if not isinstance(step, Call):
            await asyncio.sleep(step)
            return None
        try:
            async with self._http.stream(**step.arguments) as response:
                if step.sink is not None and response.is_success:
                    async for part in response.aiter_bytes():
                        step.sink.write(part)
                else:
                    await response.aread()
        except httpx.RequestError as failure:
            return failure
        return response


class operation(Generic[P, T]):
    """Makes a procedure a method of a `Blocking` object, and a coroutine of an `Awaiting` one."""

    def __init__(self, procedure: Callable[Concatenate[Any, P], Procedure[T]]) -> None:
        @functools.wraps(procedure)
        def blocking(owner: Blocking, /, *args: P.args, **kwargs: P.kwargs) -> T:
            return owner._run(procedure(owner, *args, **kwargs))

        @functools.wraps(procedure)
        async def awaiting(owner: Awaiting, /, *args: P.args, **kwargs: P.kwargs) -> T:
            return await owner._run(procedure(owner, *args, **kwargs))

        self._blocking, self._awaiting = blocking, awaiting

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: Blocking, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, instance: Awaiting, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, instance: object, owner: type) -> Any:
        method: Any = self._awaiting if issubclass(owner, Awaiting) else self._blocking
        return method.__get__(instance, owner)
