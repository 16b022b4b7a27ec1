"""The tables that come out, and their encodings. The API and the command share them."""

from lagcast.tables.building import (
    DEFAULT_QUANTILES,
    distribution_columns,
    forecast_table,
    history_table,
    id_columns,
    observations_table,
)
from lagcast.tables.encoding import MEDIA_TYPES, Format, encode, encode_chunks
from lagcast.tables.times import spell_time, step_column, time_column

__all__ = [
    "DEFAULT_QUANTILES",
    "MEDIA_TYPES",
    "Format",
    "distribution_columns",
    "encode",
    "encode_chunks",
    "forecast_table",
    "history_table",
    "id_columns",
    "observations_table",
    "spell_time",
    "step_column",
    "time_column",
]
