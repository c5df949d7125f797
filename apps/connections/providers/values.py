"""Lenient readers for the fields of a row. A value of the wrong type reads as absent."""

from math import isfinite
from typing import Any, NamedTuple

from apps.connections.providers.records import MAX_ID_LENGTH, Record, unreadable_record
from apps.core import jsontext
from apps.core.times import LATEST_TIME, from_iso, to_iso


class BadRow(NamedTuple):
    """Stands in a page for a row whose JSON could not be decoded."""

    reason: str
    text: str


def as_object(value: Any) -> dict[str, Any]:
    return value if type(value) is dict else {}


def as_list(value: Any) -> list[Any]:
    return value if type(value) is list else []


def as_text(value: Any) -> str:
    return value if type(value) is str else ""


def as_id(value: Any) -> str:
    return value if type(value) is str else str(value) if type(value) is int else ""


def as_number(value: Any) -> float | None:
    """Booleans count as 0 and 1."""
    if type(value) is float:
        return value if isfinite(value) else None
    return float(value) if isinstance(value, int) and abs(value) < 2**63 else None


def as_seconds(value: Any) -> float | None:
    """Read ISO 8601 text or Unix seconds."""
    if type(value) is str:
        try:
            value = from_iso(value)
        except ValueError, OverflowError:
            return None
    elif type(value) not in (int, float):
        return None
    return value if 0 < value <= LATEST_TIME else None


def iso_and_seconds(value: Any) -> tuple[str | None, float | None]:
    seconds = as_seconds(value)
    if seconds is None:
        return None, None
    if type(value) is str and value[10:11] == "T" and (text := value.replace("+00:00", "Z")).endswith("Z"):
        return text, seconds
    return to_iso(seconds), seconds


def span_metrics(start: float | None, end: Any) -> dict[str, float]:
    metrics = {} if start is None else {"start": start}
    if (end := as_seconds(end)) is not None:
        metrics["end"] = end
    return metrics


def decode_text(value: Any) -> Any:
    """Open text that is a JSON object, array or quoted string. Any other text, "42" included, was logged as text."""
    if type(value) is str and value.startswith(("{", "[", '"')):
        try:
            return jsontext.decode(value)
        except jsontext.InvalidJSON:
            pass
    return value


def fill(metadata: dict[str, Any], key: str, *candidates: Any) -> None:
    """Set a key that the app did not log to the first candidate that is not empty."""
    if metadata.get(key) in (None, ""):
        for candidate in candidates:
            if candidate is not None and candidate != "":
                metadata[key] = candidate
                return


def usable_ids(id: str, *others: str) -> bool:
    return bool(id) and len(max(id, "", *others, key=len)) <= MAX_ID_LENGTH


def unreadable_row(row: Any) -> Record:
    """For a row that is no object, or whose ids are not usable."""
    if type(row) is BadRow:
        return unreadable_record(reason=row.reason, text=row.text)
    if type(row) is dict:
        reason = f"The row has no id, or an id of more than {MAX_ID_LENGTH} characters."
    else:
        reason = "The row is not a JSON object."
    try:
        text = jsontext.encode(row).decode()
    except TypeError, ValueError, RecursionError:
        text = reason
    return unreadable_record(reason=reason, text=text)
