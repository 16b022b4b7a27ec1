"""Turns nested dataclasses into named arrays and back, without pickle.

The nesting is one JSON document. Only the classes that the root's annotations name, and their
subclasses, are ever built.
"""

import json
from dataclasses import fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
T = TypeVar("T")

_hints = cache(get_type_hints)


class OtherFormat(ValueError):
    """Another release wrote this."""


def pack(root: Any, version: int) -> Arrays:
    arrays: Arrays = {"format": np.array(version)}

    def encode(value: Any, path: str) -> Any:
        if isinstance(value, np.ndarray):
            arrays[path] = value
            return {"array": path}
        if is_dataclass(value) or hasattr(value, "_fields"):
            names = _field_names(type(value))
            return {"class": type(value).__name__} | {
                name: encode(getattr(value, name), f"{path}.{name}") for name in names
            }
        if isinstance(value, tuple | list):
            if set(map(type, value)) == {str}:  # there may be a million ids
                return value
            return [encode(item, f"{path}.{index}") for index, item in enumerate(value)]
        return value.item() if isinstance(value, np.generic) else value

    arrays["outline"] = np.frombuffer(json.dumps(encode(root, "model")).encode(), np.uint8)
    return arrays


def unpack(root: type[T], arrays: Arrays, version: int) -> T:
    if (stored := int(arrays["format"])) != version:
        raise OtherFormat(f"the model has format {stored}, and this release reads format {version}")

    def decode(value: Any, hint: Any) -> Any:
        if isinstance(value, list):
            inner = get_args(hint)[0]
            return get_origin(hint)(value if inner is str else (decode(x, inner) for x in value))
        if not isinstance(value, dict):
            return value
        if "array" in value:
            return arrays[value["array"]]
        options = get_args(hint) if isinstance(hint, UnionType) else (hint, *hint.__subclasses__())
        kind = {option.__name__: option for option in options}[value["class"]]
        hints = _hints(kind)
        return kind(**{name: decode(value[name], hints[name]) for name in _field_names(kind)})

    restored: T = decode(json.loads(arrays["outline"].tobytes()), root)
    return restored


def _field_names(kind: type) -> tuple[str, ...]:
    return (
        tuple(field.name for field in fields(kind))
        if is_dataclass(kind)
        else getattr(kind, "_fields", ())
    )
