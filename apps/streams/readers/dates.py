"""Times as people and spreadsheets write them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Any

from dateutil import parser

from apps.core.errors import InvalidInput
from apps.core.times import DAY, HOUR, LATEST_TIME
from apps.streams.readers.rows import Notes

DATE_ORDERS = ("day-first", "month-first")
MICRO = 1_000_000

# Unix microseconds when read day first, and when read month first. Most spellings give one value twice.
Moment = tuple[int, int]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)
_NUMBER = re.compile(r"[0-9]+(?:[.,][0-9]+)?")
_YEAR_LAST = re.compile(
    r"(?:[A-Za-z]{3,9},? )?([0-9]{1,2})[/.-] ?([0-9]{1,2})[/.-] ?([0-9]{4}|[0-9]{2})(?:[ ,T]+(.*))?"
)
_YEAR_FIRST = re.compile(r"([0-9]{4})[/.-]([0-9]{1,2})[/.-]([0-9]{1,2})(?:[ ,T]+(.*))?")
_CLOCK = re.compile(r"([0-9]{1,2})[:.]([0-9]{2})(?:[:.]([0-9]{2}(?:[.,][0-9]+)?))? ?(?:([AaPp])\.?[Mm]\.?)? ?(.*)")
# dateutil reads GMT+1 as POSIX does, an hour behind. Logs mean an hour ahead.
_NAMED_OFFSET = re.compile(r"(?:GMT|UTC)(?=[+-])| ?\(.*\)$")
_ZONES = {"UTC": 0, "GMT": 0, "Z": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
_ZONES |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_SPREADSHEET_1970 = 25_569


class Dates:
    """Reads the times of one file, and learns from them whether it writes the day or the month first."""

    def __init__(self, order: str | None, notes: Notes) -> None:
        self._order = order
        self._notes = notes
        self._ambiguous = ""
        self._proofs: dict[str, str] = {}

    def read(self, value: Any, line: int) -> Moment:
        """Raises ValueError."""
        try:
            moment = self._read(value, line)
        except ArithmeticError, LookupError, TypeError:
            raise ValueError(value) from None
        if not 0 < moment[0] <= LATEST_TIME * MICRO:
            raise ValueError(value)
        return moment

    def settle(self) -> int:
        """Which half of every Moment is meant. Call it once the whole file has been read."""
        if not self._ambiguous:
            return 0
        if self._order and self._proofs and self._order not in self._proofs:
            ((other, proof),) = self._proofs.items()
            raise InvalidInput(
                f"The date order is set to {self._order}, but {proof} can only be {other}. Leave the order unset.",
                code="wrong_date_order",
            )
        if self._order or len(self._proofs) == 1:
            return DATE_ORDERS.index(self._order or next(iter(self._proofs)))
        raise InvalidInput(
            f"The date {self._ambiguous} could have the day or the month first. "
            "Set the date order, or write dates as 2026-02-01.",
            code="ambiguous_date",
        )

    def _read(self, value: Any, line: int) -> Moment:
        if type(value) in (int, float):
            value = str(value)
        if type(value) is not str or len(value) > 100:
            raise ValueError(value)
        text = " ".join(value.split())
        if (_NUMBER.fullmatch(text) and len(text) not in (8, 14)) or _is_serial(text):
            return (self._from_number(text),) * 2
        with suppress(ValueError):
            return (self._micros(datetime.fromisoformat(text)),) * 2
        if match := _YEAR_FIRST.fullmatch(text):
            return (self._at(date(int(match[1]), int(match[2]), int(match[3])), match[4]),) * 2
        if match := _YEAR_LAST.fullmatch(text):
            return self._year_last(match, f'"{text}" on line {line}')
        if _NUMBER.fullmatch(text) and not text.startswith("20"):
            return (self._from_number(text),) * 2
        return (self._micros(_spelled_out(text)),) * 2

    def _year_last(self, match: re.Match[str], place: str) -> Moment:
        first, second, year = int(match[1]), int(match[2]), int(match[3]) + 2000 * (len(match[3]) == 2)
        if first > 12 or second > 12:
            moment = self._at(date(year, min(first, second), max(first, second)), match[4])
            self._proofs.setdefault(DATE_ORDERS[second > 12], place)
            return moment, moment
        both = self._at(date(year, second, first), match[4]), self._at(date(year, first, second), match[4])
        if first != second:
            self._ambiguous = self._ambiguous or place
        return both

    def _from_number(self, text: str) -> int:
        number = float(text.replace(",", "."))
        if _is_serial(text):
            self._notes.add("Times such as 46024.5 were read as spreadsheet dates, in UTC.")
            return round((number - _SPREADSHEET_1970) * DAY * 1000) * 1000
        if number < 1e8:  # A counter or a duration; as a time it would be before 1974.
            raise ValueError(text)
        per_second = next((unit for unit in (1, 10**3, 10**6) if number < 1e11 * unit), 10**9)
        return int(text) * MICRO // per_second if text.isdigit() else round(number * MICRO / per_second)

    def _at(self, day: date, clock: str | None) -> int:
        return self._micros(datetime.combine(day, _clock(clock or "0:00").timetz()))

    def _micros(self, moment: datetime) -> int:
        if moment.tzinfo is None:
            self._notes.add("Times had no zone and were read as UTC.")
            moment = moment.replace(tzinfo=UTC)
        return (moment - _EPOCH) // _TICK


def _is_serial(text: str) -> bool:
    return text[:1] in "3456" and bool(re.fullmatch(r"[0-9]{5}(?:[.,][0-9]+)?", text))


def _clock(text: str) -> datetime:
    if not (match := _CLOCK.fullmatch(text)):
        return _spelled_out(f"1 January 2000 {text}")
    hour, minute, second, half, zone = match.groups()
    hours = int(hour) if not half or int(hour) > 12 else int(hour) % 12 + 12 * (half in "Pp")
    seconds, micros = divmod(round(float((second or "0").replace(",", ".")) * MICRO), MICRO)
    return _noon_in(zone).replace(hour=hours, minute=int(minute), second=seconds, microsecond=micros)


@lru_cache(maxsize=64)
def _noon_in(zone: str) -> datetime:
    return _spelled_out(f"1 January 2000 12:00 {zone}")


def _spelled_out(text: str) -> datetime:
    text = _NAMED_OFFSET.sub("", text)
    moment = parser.parse(text, default=datetime(4, 1, 1), tzinfos=_zone)
    # dateutil takes what the text leaves out from the default, and guesses the order of bare numbers.
    if 1 in (moment.day, moment.month) and parser.parse(text, default=datetime(4, 3, 2), tzinfos=_zone) != moment:
        raise ValueError(text)
    if moment.year == 4 or not re.search("jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|^[0-9]{4}", text.lower()):
        raise ValueError(text)
    return moment


def _zone(name: str | None, offset: int | None) -> int | None:
    """A name that stands for several zones, such as CST or IST, is a KeyError."""
    return offset if offset is not None or name is None else _ZONES[name] * HOUR
