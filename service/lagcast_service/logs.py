"""Logging to standard error: one JSON object a line, or plain text on a terminal."""

import logging
import sys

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
    logging.getLogger("lagcast_service").setLevel(level.upper())
