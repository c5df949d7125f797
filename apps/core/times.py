"""Times are Unix seconds everywhere inside Turnlight; these convert at the edges."""

from datetime import UTC, datetime

MINUTE = 60
HOUR = 3_600
DAY = 86_400
LATEST_TIME = 253_402_300_799 - 7 * DAY  # A week before `datetime` runs out, so that buckets can be drawn around it.


def to_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def to_iso(seconds: float) -> str:
    return to_datetime(seconds).isoformat().replace("+00:00", "Z")


def from_iso(text: str) -> float:
    """Read an ISO 8601 time; one without a zone is UTC. Raises ValueError."""
    moment = datetime.fromisoformat(text)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def day_of(seconds: float) -> int:
    """The UTC day, counted from 1970."""
    return int(seconds // DAY)
