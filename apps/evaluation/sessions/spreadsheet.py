"""A list of sessions as CSV, a session a row."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any

from apps.conversations.models import Session
from apps.core.times import to_iso
from apps.evaluation.ledger import Ledger
from apps.evaluation.sessions.listing import SessionList, described

ROWS_PER_PAGE = 500
COLUMNS = (
    *("id", "session_id", "user_id", "date", "source", "agent_version", "messages", "user_turns", "opening", "state"),
    *("verdict", "origin", "failure_type", "failure_reason", "escalated", "corrections", "turns_to_resolution"),
)

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")


def csv_chunks(sessions: SessionList) -> Iterator[str]:
    """Newest first. The byte order mark tells Excel that it is UTF-8."""
    yield "\ufeff" + _lines([COLUMNS])
    ledger = Ledger(sessions.scope.project.pk)
    for page in sessions.pages(ROWS_PER_PAGE):
        yield _lines([_row(session, ledger) for session in described([position.pk for position in page])])


def _row(session: Session, ledger: Ledger) -> tuple[Any, ...]:
    known = (
        *(session.pk, session.session_id, session.user_id, to_iso(session.dated_at), session.source),
        *(session.agent_version, session.message_count, session.user_turns, vars(session)["opening"]),
        ledger.state_of(session).value,
    )
    if not (verdict := getattr(session, "outcome", None)):
        return known + ("",) * (len(COLUMNS) - len(known))
    return (
        *known,
        *("success" if verdict.is_success else "failure", verdict.origin, verdict.failure_kind, verdict.failure_reason),
        *("true" if verdict.is_escalated else "false", verdict.corrections, verdict.turns_to_resolution),
    )


def _lines(rows: list[tuple[Any, ...]]) -> str:
    text = io.StringIO()
    safe = ([f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row] for row in rows)
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(safe)
    return text.getvalue()
