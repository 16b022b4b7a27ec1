"""A stream's stored model, decoded."""

import logging
from typing import NamedTuple

from lagcast.store import ModelInfo, Store, StoreUnavailable, UnknownStream, UnreadableStore
from lagcast.store.models import pack, unpack
from lagcast_core.forecasting import Model
from lagcast_core.forecasting.archive import OtherFormat

logger = logging.getLogger(__name__)


class StoredModel(NamedTuple):
    info: ModelInfo
    model: Model
    size: int  # bytes, beside those that the store holds


def packed(model: Model) -> bytes:
    return pack({"model": model.to_arrays()})


def read_model(store: Store, name: str) -> StoredModel | None:
    """One that cannot be decoded counts as none, since the observations give another."""
    try:
        if (stored := store.model(name)) is None:
            return None
        info, data = stored
        if not isinstance(data, bytes):
            return StoredModel(info, data, 0)
        return StoredModel(info, Model.from_arrays(unpack(data)["model"]), len(data))
    except (StoreUnavailable, UnknownStream, UnreadableStore, MemoryError):
        raise
    except OtherFormat:
        return None
    except Exception:  # damaged bytes fail in many ways
        logger.warning("the stored model cannot be decoded", exc_info=True, extra={"stream": name})
        return None


def on_grid(model: ModelInfo | None, signature: str | None) -> ModelInfo | None:
    """A model fitted on another time grid means nothing on this one."""
    return model if model and model.grid == signature else None
