"""Keeping models current: when a refit is due, who runs it, and the processes that fit."""

import struct

LENGTH = struct.Struct("<Q")  # stands before each message to or from a fitting process
