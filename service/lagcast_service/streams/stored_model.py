"""A stream's stored model, decoded."""

import logging
from typing import NamedTuple

from lagcast_core.forecasting import Model
from lagcast_core.forecasting.archive import OtherFormat
from lagcast_service.store import ModelInfo, Store, StoreUnavailable, UnknownStream, UnreadableStore

logger = logging.getLogger(__name__)


class StoredModel(NamedTuple):
    info: ModelInfo
    model: Model
    size: int  # bytes


def read_model(store: Store, name: str) -> StoredModel | None:
    """One that cannot be decoded counts as none, since the observations give another."""
    try:
        if (stored := store.model(name)) is None:
            return None
        info, groups = stored
        size = sum(array.nbytes for group in groups.values() for array in group.values())
        return StoredModel(info, Model.from_arrays(groups["model"]), size)
    except (StoreUnavailable, UnknownStream, UnreadableStore, MemoryError):
        raise
    except OtherFormat:
        return None
    except Exception:  # damaged bytes fail in many ways
        logger.warning("the stored model cannot be decoded", exc_info=True, extra={"stream": name})
        return None
