"""Keeps a spreadsheet from running text in a CSV file as a formula.

A spreadsheet may trim a cell, and may split rows at semicolons or tabs, in which case the quotes
around a comma-separated cell protect nothing. So an apostrophe goes wherever a cell could begin
with a formula sign. A plain negative number is left as it is.
"""

import re

_CELL_START = r"(\A|[;\t\r\n])"
_FORMULA = r"""(?=[\s"']*[=+\-@\uff1d\uff0b\uff0d\uff20])"""  # also the full-width signs
_UNESCAPED = re.compile(rf"{_CELL_START}(?!-[0-9.]+\Z){_FORMULA}")
_ESCAPED = re.compile(rf"{_CELL_START}'{_FORMULA}")


def escape_formulas(text: str) -> str:
    return _UNESCAPED.sub(r"\1'", text) if _UNESCAPED.search(text) else text


def unescape_formulas(text: str) -> str:
    return _ESCAPED.sub(r"\1", text) if "'" in text else text
