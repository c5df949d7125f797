"""Outcomes that the team already knows. They stand in for the judge's verdict."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from django.db import transaction

from apps.conversations.models import Judging, Session, SessionLearning
from apps.core import bulk
from apps.core.hashing import hash64
from apps.core.wire import InvalidValue
from apps.evaluation.figures.rollups import recounting
from apps.evaluation.models import Origin, Verdict
from apps.evaluation.models.verdicts import failure_kind
from apps.projects.services import lock_project

MAX_RESULTS = 1_000


class Reported(NamedTuple):
    result_ids: list[int]
    """In the order given."""

    changed: int


class _Target(NamedTuple):
    id: int
    user_id: str
    session_id: str
    revision: int
    agent_version: str
    started_at: float
    dated_at: float
    date_pinned: bool
    judging: str


@transaction.atomic
def report_outcomes(project_id: int, results: Sequence[Mapping[str, Any]], *, scripted: bool = False) -> Reported:
    """Store up to `MAX_RESULTS` outcomes, all or none. Each has the keys of `ReportedResultSerializer`.

    Only `session_id` and `is_success` are needed, and `user_id` where users share a session id. Of two outcomes for
    one session, the later one stays. `scripted` marks made-up outcomes, whose sessions no judge will read unasked.
    A caller that knows which messages were corrections gives their ids as `correction_messages`.
    """
    lock_project(project_id)
    targets = _find_targets(project_id, results)
    latest = dict(zip(targets, results, strict=True))
    origin = Origin.SCRIPTED if scripted else Origin.REPORTED
    counted = {v.session_id: v for v in Verdict.objects.filter(outcome_of__in=[target.id for target in latest])}

    fresh, dates = {}, {}
    for target, result in latest.items():
        values, old = _values(result, target) | {"origin": origin}, counted.get(target.id)
        pinned = result.get("created_at")
        dates[target] = (target.started_at, False) if pinned is None else (float(pinned), True)
        same = old and all(getattr(old, name) == value for name, value in values.items())
        if not same or dates[target] != (target.dated_at, target.date_pinned):
            fresh[target] = Verdict(
                session_id=target.id,
                outcome_of_id=target.id,
                revision=target.revision,
                created_at=time.time(),
                **values,
            )
    if ids := [target.id for target in fresh]:
        # A session stays in the queue only for the sake of its learnings.
        uses = SessionLearning.objects.filter(session_id__in=[] if scripted else ids).exclude(learning__text="")
        unfinished = set(uses.values_list("session_id", flat=True))
        rows = [(*dates[t], True, True, t.judging if t.id in unfinished else Judging.DONE.value, t.id) for t in fresh]
        with recounting(project_id, ids):
            replaced = Verdict.objects.filter(outcome_of__in=ids)
            replaced.exclude(origin=Origin.JUDGE).delete()
            replaced.update(outcome_of=None)
            Verdict.objects.bulk_create(fresh.values())
            bulk.update(Session, ("dated_at", "date_pinned", "has_outcome", "reported", "judging"), rows)
    return Reported([(fresh.get(target) or counted[target.id]).pk for target in targets], len(fresh))


def _values(result: Mapping[str, Any], target: _Target) -> dict[str, Any]:
    return {
        "is_success": result["is_success"],
        "failure_type": result.get("failure_type"),
        "failure_kind": failure_kind(result["is_success"], result.get("failure_type")),
        "failure_reason": result.get("failure_reason"),
        "is_escalated": result.get("is_escalated", False),
        "corrections": result.get("number_of_correction_per_session", 0),
        "correction_messages": result.get("correction_messages", []),
        "turns_to_resolution": result.get("user_turns_to_resolution"),
        "agent_version": result.get("agent_version", target.agent_version),
        "evaluation_name": result.get("evaluation_name", "agent_success"),
        "regular_vs_shadow": result.get("regular_vs_shadow", ""),
        "tags": result.get("tags"),
    }


def _find_targets(project_id: int, results: Sequence[Mapping[str, Any]]) -> list[_Target]:
    named = {(project_id, hash64(r["session_id"]), hash64(r["user_id"])) for r in results if r.get("user_id")}
    unnamed = {(project_id, hash64(r["session_id"])) for r in results if not r.get("user_id")}
    identity = ("project_id", "session_hash", "user_hash")
    found: defaultdict[tuple[str, str], list[_Target]] = defaultdict(list)
    for target in map(_Target._make, bulk.lookup(Session, _Target._fields, by=identity, keys=named)):
        found[target.user_id, target.session_id] = [target]
    for target in map(_Target._make, bulk.lookup(Session, _Target._fields, by=identity[:2], keys=unnamed)):
        found["", target.session_id].append(target)

    targets = []
    for number, result in enumerate(results):
        user_id, session_id = result.get("user_id") or "", result["session_id"]
        matches, loc = set(found[user_id, session_id]), ("body", "results", number)
        if not matches:
            owner = f" of user {user_id!r}" if user_id else ""
            message = f"There is no session {session_id!r}{owner}. Publish or import it first. Nothing was stored."
            raise InvalidValue(message, loc=(*loc, "session_id"), code="unknown_session")
        if len(matches) > 1:
            message = f"{len(matches)} users have a session {session_id!r}; say which with user_id. Nothing was stored."
            raise InvalidValue(message, loc=(*loc, "user_id"), code="ambiguous_session")
        targets.append(matches.pop())
    return targets
