"""A stream's life cycle, the same for the library, the service and a backtest."""

from lagcast.stream.memory import MemoryStream
from lagcast.stream.stream import Stream
from lagcast.stream.view import StreamView

__all__ = ["MemoryStream", "Stream", "StreamView"]
