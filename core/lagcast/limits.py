"""The stated limits. Each is far above real use; `docs/security.md` lists them."""

import os

from lagcast_core.window.rules import WINDOW_CELLS, WINDOW_SERIES

MIB = 1 << 20

# One request
MAX_BODY_BYTES = 64 * MIB  # as sent
MAX_DECOMPRESSED_BYTES = 128 * MIB
MAX_REMOTE_WRITE_BYTES = 16 * MIB  # unpacked; a Prometheus request is about 1 MiB at most
MAX_PAUSE_SECONDS = 60  # in sending a body, or in taking an answer
MAX_ROWS = 5_000_000  # values, so a wide row counts once for each of its variables
MAX_REPLACED_ROWS = 20_000_000  # stored in a period that it replaces
MAX_AGENT_VALUES = 1_000_000  # the same for line protocol and remote write
MAX_COLUMNS = 20_000
MAX_CELLS = 20_000_000  # rows x columns, empty and unused cells included
MAX_NESTING = 32  # levels of JSON
MAX_ID_LENGTH = 256  # characters in a location or variable id
MAX_SETTINGS_BYTES = 1 * MIB  # and a list of layouts
MAX_QUANTILES = 99
MAX_PERIODS = 100_000  # rows of one series or total
MAX_GROUP_BY = 16  # attributes
MAX_COMPARED_PLANS = 16
MAX_LISTED_ROWS = 100_000  # anomalies or influences
MAX_INFLUENCED = 200  # series
MAX_SITES = 10_000  # series without a sensor: places x variables
MAX_PEAK_ROWS = 10_000  # of one series or total
MAX_GAUGES = 200_000  # samples in one scrape
MAX_ANSWER_BYTES = 128 * MIB  # a computed table, as columns in memory
MAX_STREAMED_BYTES = 4096 * MIB  # the same for forecasts, which are computed as they are sent
MAX_WORKBOOK_ROWS = 1_048_575  # what a sheet holds below its header
MAX_WORKBOOK_CELLS = 12_000_000
MAX_FORECAST_ROWS = 45_000_000
MAX_SUMMED_CELLS = 30_000_000  # series x steps that one request adds up
MAX_ASSUMPTIONS = 1_000  # assumed values in one scenario

# One stream
STREAM_NAME_PATTERN = "^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$"
MAX_LABELS = 1_000  # different values of one input that is text
MAX_UPLOADS = 20  # that can be undone: so many files, and so many other writes
MAX_DISPLACED_ROWS = 10_000_000  # that those replaced, and that undoing them brings back
MAX_PLANS = 100
MAX_EDITIONS = 5_000  # of all its plans
MAX_EDITION_ROWS = 2_000_000  # series x steps
MAX_PLAN_ROWS = int(os.environ.get("LAGCAST_MAX_PLAN_ROWS", 20_000_000))  # of all its plans
MAX_OVERRIDES = 1_000  # of one edition
MAX_OVERRIDE_BYTES = 8 * MIB  # of all its overrides, as they are stored
MAX_EXCLUSIONS = 10_000
MAX_NOTE_LENGTH = 1_000  # characters
MAX_SERIES = int(os.environ.get("LAGCAST_MAX_SERIES", WINDOW_SERIES))  # that still report
MAX_WINDOW_CELLS = int(os.environ.get("LAGCAST_MAX_WINDOW_CELLS", WINDOW_CELLS))  # series x steps

# One store
MAX_STREAMS = int(os.environ.get("LAGCAST_MAX_STREAMS", 10_000))

# One process
MAX_QUEUED_REQUESTS = 512
MAX_QUEUED_BYTES = 256 * MIB  # request bodies being read or waiting to be stored
MAX_LONG_ANSWERS = 8  # tables being sent in parts; others wait their turn
MAX_UNSENT_BYTES = 512 * MIB  # computed tables waiting for their clients
