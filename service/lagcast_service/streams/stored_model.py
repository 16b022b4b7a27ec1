"""A stream's stored model, decoded."""

import logging
from typing import NamedTuple

from lagcast_core.forecasting import Model
from lagcast_core.insights.ledger import Ledger
from lagcast_service.store import ModelInfo, Store, StoreUnavailable, UnknownStream, UnreadableStore

logger = logging.getLogger(__name__)


class StoredModel(NamedTuple):
    info: ModelInfo
    model: Model
    ledger: Ledger
    size: int  # bytes


def read_model(store: Store, name: str) -> StoredModel | None:
    """One that cannot be decoded counts as none, since the observations give another."""
    try:
        if (stored := store.model(name)) is None:
            return None
        info, groups = stored
        size = sum(array.nbytes for group in groups.values() for array in group.values())
        model, ledger = Model.from_arrays(groups["model"]), Ledger.from_arrays(groups.get("ledger"))
        return StoredModel(info, model, ledger, size)
    except (StoreUnavailable, UnknownStream, UnreadableStore, MemoryError):
        raise
    except Exception:  # damaged bytes fail in many ways
        logger.warning("the stored model cannot be decoded", exc_info=True, extra={"stream": name})
        return None
