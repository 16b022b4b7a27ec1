"""Calendar dates as people spell them."""

import re
from contextlib import suppress
from datetime import date, datetime
from typing import get_args

from lagcast.reading.options import DateOrder

ORDERS: tuple[DateOrder, ...] = get_args(DateOrder)
MONTHS = "january february march april may june july august september october november december"
MONTH_NUMBERS = {
    name[:length]: number
    for number, name in enumerate(MONTHS.split(), 1)
    for length in (3, 4, len(name))
}
WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +")
TOKEN = re.compile(r"(\d{1,8})(?:st|nd|rd|th)?|([a-z]+)")
SPELLING = re.compile(r"[a-z0-9][a-z0-9 ,./年月日-]{3,39}")

# The time of day and the offset that may follow a date, for Arrow's regular expressions.
CLOCK = (
    r"(?P<hour>\d{1,2})(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"[\s\x{202f}]*(?:(?P<half>[ap])\.?m\.?)?|[\s\x{202f}]*(?P<bare_half>[ap])\.?m\.?)"
    r"\s*(?P<zone>[a-z]{1,5})?\s*(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
)
DATE_AND_CLOCK = rf"^(?P<date>.*?)(?:(?:t|_|,?\s+(?:at\s+)?){CLOCK})?$"
# Of "start - end" or ISO 8601's "start/end", with a time of day or as whole dates.
UNTIL = " +(?:-|to|bis) +| *\u2013 *"
RANGE_START = (
    rf"^(.*?\d:\d\d.*?)(?: *\(.*\))?(?:(?:{UNTIL}|/)\d|-\d\d?[./]).*$"
    rf"|^(.*?(?:\d{{4}}|\d[./]\d\d?[./]\d\d)[^:]*?)(?:{UNTIL}|/\d{{4}}-)[^:]*$"
)


def read_date(text: str) -> dict[DateOrder, date]:
    """The date under each order of day, month and year that gives one. `text` is lower case."""
    text = WEEKDAY.sub("", text)
    if not SPELLING.fullmatch(text):
        return {}
    tokens = [number or word for number, word in TOKEN.findall(text)]
    numbers = [token for token in tokens if token.isdigit()]
    words = [token for token in tokens if not token.isdigit()]
    readings: dict[DateOrder, date] = {}
    for order in ORDERS:
        with suppress(ValueError, KeyError):
            readings[order] = (
                _with_word(numbers, words, tokens, order) if words else _of_numbers(numbers, order)
            )
    return readings


def _of_numbers(numbers: list[str], order: DateOrder) -> date:
    match [len(number) for number in numbers]:
        case [8]:
            year, month, day = numbers[0][:4], numbers[0][4:6], numbers[0][6:]
        case [4, 1 | 2]:
            (year, month), day = numbers, "1"
        case [1 | 2, 4]:
            (month, year), day = numbers, "1"
        case [4, 1 | 2, 1 | 2]:
            year, month, day = numbers
        case [1 | 2, 1 | 2, 2 | 4]:
            year, month, day = (numbers[order.index(part)] for part in "ymd")
        case _:
            raise ValueError
    return date(_year(year), int(month), int(day))


def _with_word(numbers: list[str], words: list[str], tokens: list[str], order: DateOrder) -> date:
    (word,) = words
    match word, sorted(numbers, key=len, reverse=True):
        case "q", [year, quarter] if len(year) == 4:
            return date(int(year), 3 * int(quarter) - 2, 1)
        case "s" | "h", [year, half] if len(year) == 4:
            return date(int(year), 6 * int(half) - 5, 1)
        case "w", [year, week, *day] if len(year) == 4 and len(day) < 2:
            return date.fromisocalendar(int(year), int(week), int(day[0]) if day else 1)
        case "d", [year, of_year] if len(year) == 4:
            return datetime.strptime(f"{year} {of_year}", "%Y %j").date()
        case "m", [year, month] if len(year) == 4:
            return date(int(year), int(month), 1)
        case _, [year] if len(year) == 4 or (order == "ymd" and word == tokens[0]):
            return date(_year(year), MONTH_NUMBERS[word], 1)
        case _, [first, second] if len(first) == 4:
            return date(int(first), MONTH_NUMBERS[word], int(second))
        case _, [_, _]:
            # 31-Jan-24 is the spreadsheet's spelling; the year leads only if the user says so.
            day_of_month, year = numbers[::-1] if order == "ymd" else numbers
            return date(_year(year), MONTH_NUMBERS[word], int(day_of_month))
    raise ValueError


def _year(digits: str) -> int:
    if len(digits) not in (2, 4):
        raise ValueError
    year = int(digits)
    return year if len(digits) == 4 else year + (1900 if year >= 69 else 2000)


def looks_like_date(text: str) -> bool:
    """Whether a cell is a date beyond doubt, and not a number or a name such as `2024.1`."""
    text = text.strip().lower()
    if len(text) > 80 or re.fullmatch(r"[\d.]*", text) and text.count(".") < 2:  # noqa: RUF021
        return False
    text = re.sub(r"^((?:19|20)\d\d)(\d\d)(\d\d)[t _:]\d{4}(\d\d)?z?$", r"\1-\2-\3", text)
    day = re.split(r"(?:t|_|,? +)\d\d?:\d\d", re.sub(RANGE_START, r"\1\2", text))[0]
    readings = read_date(day).values()
    year_stated = re.search(r"(?<!\d)(1[89]|2[01])\d\d(?!\d)|^\w+([/-])\w+\2\d\d$|\.\d\d\.", day)
    return bool(readings and year_stated)


def looks_like_clock(text: str) -> bool:
    return re.fullmatch(r"(?i)\d\d?(:\d\d.*|\.\d\d\.\d\d|\s*[ap]m)", text.strip()) is not None
