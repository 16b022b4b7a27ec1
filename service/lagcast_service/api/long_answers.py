"""Answers sent in parts, within a bound on the memory that slow clients can tie up."""

import asyncio
from collections.abc import Iterator, Mapping
from functools import partial

from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from lagcast import limits
from lagcast_service.streams.fairness import FairPool, FairQuota


class LongAnswer(Response):
    """`chunks` is read in a thread, and holds `held_bytes` even before its turn comes."""

    _pool = FairPool("answer", limits.MAX_LONG_ANSWERS, limits.MAX_LONG_ANSWERS // 2)
    _turns = asyncio.Semaphore(limits.MAX_LONG_ANSWERS)
    _unsent = FairQuota(limits.MAX_UNSENT_BYTES)

    def __init__(
        self, chunks: Iterator[bytes], held_bytes: int, media_type: str, headers: Mapping[str, str]
    ) -> None:
        super().__init__(headers=headers, media_type=media_type)
        del self.headers["content-length"]
        self._chunks, self._held_bytes = chunks, held_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_unless_stalled(message: Message) -> None:
            async with asyncio.timeout(limits.MAX_PAUSE_SECONDS):
                await send(message)

        stream = scope["path_params"].get("stream", "")
        next_chunk = partial(self._pool.run_in_turn, lambda: next(self._chunks, None))
        self._unsent.take(stream, self._held_bytes)
        try:
            async with self._pool.turns[stream], self._turns:
                chunk = await next_chunk()  # a failure to begin can still become an error status
                await send(
                    {"type": "http.response.start", "status": 200, "headers": self.raw_headers}
                )
                while chunk is not None:
                    await send_unless_stalled(
                        {"type": "http.response.body", "body": chunk, "more_body": True}
                    )
                    chunk = await next_chunk()
                await send_unless_stalled({"type": "http.response.body"})
        finally:
            self._unsent.give_back(stream, self._held_bytes)
