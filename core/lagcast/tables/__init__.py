"""The tables that come out, and their encodings."""

from lagcast.tables.building import (
    DEFAULT_QUANTILES,
    distribution_columns,
    history_table,
    id_columns,
    number_column,
    observations_table,
    quantile_name,
)
from lagcast.tables.encoding import (
    MEDIA_TYPES,
    Format,
    aligned,
    encode,
    encode_chunks,
    json_cells,
    json_rows,
    json_table,
)
from lagcast.tables.times import real_times, spell_time, step_column, time_column

__all__ = [
    "DEFAULT_QUANTILES",
    "MEDIA_TYPES",
    "Format",
    "aligned",
    "distribution_columns",
    "encode",
    "encode_chunks",
    "history_table",
    "id_columns",
    "json_cells",
    "json_rows",
    "json_table",
    "number_column",
    "observations_table",
    "quantile_name",
    "real_times",
    "spell_time",
    "step_column",
    "time_column",
]
