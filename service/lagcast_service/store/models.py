"""A stored model: named groups of arrays in one npz file."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lagcast_service.store.head import FORMAT, check_format

ArrayGroups = dict[str, dict[str, NDArray[Any]]]

MODEL_KEY = "model/arrays"


def pack(groups: ArrayGroups) -> bytes:
    arrays = {f"{group}/{name}": a for group, named in groups.items() for name, a in named.items()}
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, format=FORMAT, **arrays)
    return buffer.getvalue()


def unpack(data: bytes) -> ArrayGroups:
    groups: ArrayGroups = {}
    with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
        check_format(int(arrays["format"]))
        for path in arrays.files:
            group, _, name = path.partition("/")
            if name:
                groups.setdefault(group, {})[name] = arrays[path]
    return groups
