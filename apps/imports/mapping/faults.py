"""Keeps a record that trips a fault of Turnlight's own from blocking its source."""

import logging
from collections.abc import Callable, Sequence

from django import db

from apps.core.outages import outage_of

logger = logging.getLogger(__name__)

IMPORT_FAILED = "import_failed"


def isolating[Item, Result](
    step: Callable[[Sequence[Item]], Sequence[Result]], items: Sequence[Item]
) -> list[Result | None]:
    """A result for each item; None for one that the step fails on. A step that fails must leave nothing behind."""
    try:
        return list(step(items))
    except Exception as error:
        is_outage = isinstance(error, db.Error | MemoryError) and not isinstance(error, db.DataError)
        if is_outage or outage_of(error) or not items:
            raise
        if len(items) == 1:
            logger.exception("A record could not be imported, and is held")
            return [None]
    half = len(items) // 2
    return isolating(step, items[:half]) + isolating(step, items[half:])
