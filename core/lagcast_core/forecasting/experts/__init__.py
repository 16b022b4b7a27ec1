"""The parts that forecast. Each follows `protocol.Expert`."""
