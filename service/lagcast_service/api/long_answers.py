"""Answers sent in parts, within a bound on the memory that slow clients can tie up."""

import asyncio
from collections.abc import Iterator, Mapping
from itertools import chain

from starlette.responses import Response, StreamingResponse
from starlette.types import Message, Receive, Scope, Send

from lagcast import limits
from lagcast_service.streams.errors import Overloaded


class LongAnswer(Response):
    """`chunks` is read in a thread, and holds `held_bytes` even before its turn comes."""

    _turns = asyncio.Semaphore(limits.MAX_LONG_ANSWERS)
    _unsent_bytes = 0

    def __init__(
        self, chunks: Iterator[bytes], held_bytes: int, media_type: str, headers: Mapping[str, str]
    ) -> None:
        super().__init__(media_type=media_type)
        self._chunks, self._held_bytes, self._more_headers = chunks, held_bytes, headers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if LongAnswer._unsent_bytes + self._held_bytes > limits.MAX_UNSENT_BYTES:
            raise Overloaded("the service has too many long answers waiting to be sent")

        async def send_unless_stalled(message: Message) -> None:
            async with asyncio.timeout(limits.MAX_PAUSE_SECONDS):
                await send(message)

        LongAnswer._unsent_bytes += self._held_bytes
        try:
            async with self._turns:
                # A failure to begin can still become an error status.
                first = await asyncio.to_thread(next, self._chunks, b"")
                chunks = chain([first], self._chunks)
                answer = StreamingResponse(chunks, 200, self._more_headers, self.media_type)
                await answer(scope, receive, send_unless_stalled)
        finally:
            LongAnswer._unsent_bytes -= self._held_bytes
