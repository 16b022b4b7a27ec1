"""The stated limits. Each is far above real use; `docs/security.md` lists them."""

MIB = 1 << 20

# One request
MAX_BODY_BYTES = 64 * MIB  # as sent
MAX_DECOMPRESSED_BYTES = 128 * MIB
MAX_ROWS = 5_000_000  # values, so a wide row counts once for each of its variables
MAX_COLUMNS = 20_000
MAX_ID_LENGTH = 256  # characters in a location or variable id
MAX_QUANTILES = 99
MAX_ANSWER_CELLS = 10_000_000  # rows x numeric columns of a computed table
MAX_ASSUMPTIONS = 1_000  # assumed values in one scenario

# One stream
STREAM_NAME_PATTERN = r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$"
MAX_SERIES = 200_000  # locations x variables
MAX_WINDOW_CELLS = 100_000_000  # steps x locations x variables

# One process
MAX_STREAMS = 10_000
MAX_QUEUED_REQUESTS = 256
MAX_QUEUED_BYTES = 256 * MIB  # request bodies being read or waiting to be stored
