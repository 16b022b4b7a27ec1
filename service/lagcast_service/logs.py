"""Logging to standard error: one JSON object a line, or plain text on a terminal."""

import logging
import sys
import warnings

from pydantic.warnings import UnsupportedFieldAttributeWarning
from pythonjsonlogger.json import JsonFormatter


def configure_logging(level: str = "info") -> None:
    handler = logging.StreamHandler()
    if sys.stderr.isatty():
        handler.setFormatter(logging.Formatter("{asctime} {levelname} {message}", "%X", "{"))
    else:
        handler.setFormatter(
            JsonFormatter(
                ["levelname", "name", "message"],
                rename_fields={"levelname": "level", "name": "logger"},
                reserved_attrs=[*vars(logging.makeLogRecord({})), "color_message"],
                timestamp=True,
            )
        )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    # FastAPI causes this one and hides it, but not for queries that are built at their first use.
    warnings.simplefilter("ignore", UnsupportedFieldAttributeWarning)
    logging.getLogger("lagcast_service").setLevel(level.upper())
