"""How figures and times are written. Unknown is always a dash, and times are UTC."""

from datetime import UTC, date, datetime

from django.utils import timezone
from django.utils.timesince import timesince, timeuntil

from apps.core.times import MINUTE, to_datetime

DASH = "–"
MINUS = "−"

Moment = float | datetime | None
# A template passes "" for a variable that does not exist.
UNKNOWN = (None, "")


def number(value: float | None, digits: int = 0) -> str:
    return DASH if value in UNKNOWN else f"{value:,.{digits}f}"


def roughly(value: int) -> str:
    """An estimate, to two significant figures."""
    return number(round(value, 2 - len(str(value))))


def signed(value: float | None, digits: int = 1) -> str:
    if value is None or value in UNKNOWN:
        return DASH
    rounded = round(value, digits)
    return f"{'+' if rounded > 0 else MINUS if rounded < 0 else ''}{abs(rounded):,.{digits}f}"


def percent(share: float | None, digits: int = 1) -> str:
    """A share from 0 to 1. Only all and none are written as 100% and 0%."""
    if share is None or share in UNKNOWN:
        return DASH
    if share in (0, 1):
        return f"{share:.0%}"
    least = 10**-digits / 100
    return f"{min(max(share, least), 1 - least):.{digits}%}"


def day(value: Moment | date) -> str:
    if value is None or value in UNKNOWN:
        return DASH
    when = value if isinstance(value, date) and not isinstance(value, datetime) else _utc(value)
    return f"{when.day} {when:%b %Y}"


def days(first: date, last: date) -> str:
    """An inclusive range, with what its ends share written once."""
    if first == last:
        return day(last)
    if first.year != last.year:
        return f"{day(first)} – {day(last)}"
    return f"{first.day}–{day(last)}" if first.month == last.month else f"{first.day} {first:%b} – {day(last)}"


def moment(value: Moment) -> str:
    return DASH if value is None or value in UNKNOWN else f"{day(value)}, {_utc(value):%H:%M} UTC"


def ago(value: Moment) -> str:
    if value is None or value in UNKNOWN:
        return DASH
    when = _utc(value)
    seconds = (when - timezone.now()).total_seconds()
    if seconds > 0:
        return f"in {timeuntil(when, depth=1)}" if seconds > MINUTE + 1 else "in a moment"
    return f"{timesince(when, depth=1)} ago" if seconds <= -MINUTE else "just now"


def words(code: str) -> str:
    """`wrong_answer` as "Wrong answer"."""
    text = str(code).replace("_", " ")
    return text[:1].upper() + text[1:]


def _utc(value: float | datetime) -> datetime:
    return value.astimezone(UTC) if isinstance(value, datetime) else to_datetime(value)
