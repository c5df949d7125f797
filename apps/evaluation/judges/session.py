"""Did the session succeed?"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import msgspec

from apps.evaluation.judges.asking import (
    BOOLEAN,
    IDS,
    PROMPT_VERSIONS,
    TEXT,
    Bench,
    Question,
    one_of,
    or_null,
    reason,
    record,
)
from apps.evaluation.judges.transcript import Line, message_keys, render
from apps.evaluation.models import FailureType, Origin, Verdict
from apps.evaluation.models.verdicts import failure_kind
from apps.llm.errors import ContradictoryReply, MalformedReply

ANSWER_TOKENS = 600

# The summary comes first, so that a model which does not think has stated the facts before it decides.
_SCHEMA = record(
    summary=TEXT,
    is_success=BOOLEAN,
    failure_type=or_null(one_of(*FailureType.values)),
    failure_reason=or_null(TEXT),
    is_escalated=BOOLEAN,
    correction_ids=IDS,
    number_of_correction_per_session={"type": "integer"},
)
_NO_FAILURE = ("", "none", "null", "n/a")


class _Reply(msgspec.Struct):
    is_success: bool
    number_of_correction_per_session: int
    failure_type: str | None = None
    failure_reason: str | None = None
    is_escalated: bool = False
    summary: str | None = None
    correction_ids: list[int] | None = None


def session_question(bench: Bench, lines: Sequence[Line]) -> Question[Verdict]:
    """Its answer is a verdict that belongs to no session yet."""
    version = PROMPT_VERSIONS["session"]
    system = bench.instructions("session", version)
    text, cuts = render(lines, bench.room(system, _SCHEMA, ANSWER_TOKENS))
    return Question("session", version, system, text, _SCHEMA, partial(_read, lines), ANSWER_TOKENS, cuts)


def _read(lines: Sequence[Line], answer: dict[str, Any]) -> Verdict:
    reply = msgspec.convert(answer, _Reply)
    failure_type = (reply.failure_type or "").strip().lower()
    failure_type = "" if failure_type in _NO_FAILURE else failure_type
    corrections, user_turns = reply.number_of_correction_per_session, sum(line.role == "user" for line in lines)
    if failure_type and reply.is_success:
        raise ContradictoryReply("The judge called the session a success and also gave it a failure type.")
    if failure_type and failure_type not in FailureType.values:
        raise MalformedReply("The judge gave a failure type that is not one of those offered.")
    if not 0 <= corrections <= user_turns:
        raise ContradictoryReply(f"The judge counted {corrections} corrections in {user_turns} user turns.")
    corrected = message_keys(lines, reply.correction_ids or (), role="user")
    return Verdict(
        origin=Origin.JUDGE,
        is_success=reply.is_success,
        failure_type=failure_type,
        failure_kind=failure_kind(reply.is_success, failure_type),
        failure_reason="" if reply.is_success else reason(reply.failure_reason),
        is_escalated=reply.is_escalated,
        corrections=corrections,
        correction_messages=corrected if len(corrected) <= corrections else [],
        turns_to_resolution=user_turns if reply.is_success else None,
        summary=reason(reply.summary),
    )
