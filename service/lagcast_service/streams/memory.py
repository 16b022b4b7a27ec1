"""Returning freed memory to the system."""

import ctypes
import sys

import pyarrow as pa

from lagcast.limits import MIB

_WORTH_IT = 64 * MIB
_trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


def release_freed(about_bytes: int) -> None:
    """Allocators keep what is freed, and building a window frees as much as the window takes."""
    if about_bytes >= _WORTH_IT:
        pa.default_memory_pool().release_unused()
        if _trim:
            _trim(0)
