from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from django.db import transaction
from django.db.models import F
from msgspec import Struct

from apps.conversations.admission import learnings
from apps.conversations.admission.batch import Batch, digest_of
from apps.conversations.admission.sessions import recount_sessions
from apps.conversations.barring import Barred, barred_turns
from apps.conversations.days import mark_days_dirty
from apps.conversations.models import Message, RemovalEpoch, Turn
from apps.conversations.turns import NewTurn
from apps.core import bulk
from apps.core.hashing import hash64
from apps.projects.services import lock_project


class Admitted(Struct, frozen=True, gc=False):
    added: int
    """Messages gained, less any that an older copy of the turn had; for a refused turn, those it would have added."""

    known: bool = False
    """The project already had a turn of this origin."""

    refused: bool = False
    barred: Barred | None = None


class _StoredTurn(NamedTuple):
    id: int
    session_id: int
    channel: int | None
    digest: int


@transaction.atomic
def admit(
    project_id: int,
    turns: Sequence[NewTurn],
    *,
    channel: int | None = None,
    overwrite: bool = False,
    limit: int | None = None,
    awaited: bool = False,
    active_at: float | None = None,
) -> list[Admitted]:
    """Store turns, each with at least one message and an origin that no other in the call has.

    A known origin is replaced only by the channel that brought it, or with `overwrite`. A turn goes in whole or not at
    all: from the first that would take the new messages past `limit`, every turn that adds any is refused. `awaited`
    sessions are not judged until the channel releases them. `active_at` starts the quiet period, which by
    default starts at the last message. A turn of an erased user or session, or one too old to keep, is barred.
    """
    if not turns:
        return []
    lock_project(project_id)
    barred = barred_turns(project_id, turns)
    known = _stored_turns(project_id, [turn.origin for turn in turns if turn.origin not in barred])
    ours = [
        (turn, old)
        for turn in turns
        if (old := known.get(turn.origin)) and (overwrite or (channel is not None and old.channel == channel))
    ]
    outdated = {turn.origin: old for turn, old in ours if old.digest != digest_of(turn)}
    _rescore(project_id, {old.id: turn.scores for turn, old in ours if turn.origin not in outdated})
    removed = _delete_turns(outdated.values())

    batch = Batch(project_id, [turn for turn in turns if turn.origin not in known or turn.origin in outdated])
    results = []
    for turn in turns:
        if turn.origin in barred:
            results.append(Admitted(0, barred=barred[turn.origin]))
        elif old := outdated.get(turn.origin):
            results.append(Admitted(batch.add(turn, active_at=active_at) - removed[old.id], known=True))
        elif turn.origin in known:
            results.append(Admitted(0, known=True))
        elif limit is not None and (needed := batch.unknown_messages(turn)) > limit:
            results.append(Admitted(needed, refused=True))
            limit = 0
        else:
            results.append(Admitted(added := batch.add(turn, active_at=active_at)))
            limit = None if limit is None else limit - added
    batch.save(channel=channel, awaited=awaited)
    _recount(project_id, outdated.values())
    return results


@transaction.atomic
def retract(project_id: int, origins: Collection[str], *, channel: int) -> list[str]:
    """Remove the channel's turns of these origins.

    Returns the traces of the channel's later turns that repeat a history. They may contain the removed messages too,
    so they should be admitted again.
    """
    lock_project(project_id)
    doomed = [old for old in _stored_turns(project_id, origins).values() if old.channel == channel]
    _delete_turns(doomed)
    rest = Turn.objects.filter(session_id__in={old.session_id for old in doomed}, channel=channel)
    owned = Counter(Message.objects.filter(turn__in=rest).values_list("turn_id", flat=True))
    repeating = {id: trace_id for id, trace_id, size in rest.values_list("id", "trace_id", "size") if size > owned[id]}
    Turn.objects.filter(pk__in=repeating).update(digest=0)
    _recount(project_id, doomed)
    return list(repeating.values())


def _stored_turns(project_id: int, origins: Collection[str]) -> dict[str, _StoredTurn]:
    keys = {(project_id, hash64(origin)) for origin in origins}
    rows = bulk.lookup(Turn, ("origin", *_StoredTurn._fields), by=("project_id", "origin_hash"), keys=keys)
    return {row[0]: _StoredTurn(*row[1:]) for row in rows}


def _delete_turns(turns: Collection[_StoredTurn]) -> Counter[int]:
    """Returns how many messages each had."""
    if not turns:
        return Counter()
    ids = [turn.id for turn in turns]
    counts = Counter(Message.objects.filter(turn_id__in=ids).values_list("turn_id", flat=True))
    Turn.objects.filter(pk__in=ids).only("pk").delete()
    return counts


def _recount(project_id: int, removed: Collection[_StoredTurn]) -> None:
    if session_ids := {turn.session_id for turn in removed}:
        learnings.recount_uses(session_ids)
        recount_sessions(project_id, session_ids)
        note_removal(project_id)


def note_removal(project_id: int) -> None:
    if not RemovalEpoch.objects.filter(pk=project_id).update(epoch=F("epoch") + 1):
        RemovalEpoch.objects.create(project_id=project_id)


def _rescore(project_id: int, scores: dict[int, dict[str, float]]) -> None:
    if changed := learnings.replace_scores(scores):
        mark_days_dirty(project_id, Turn.objects.filter(pk__in=changed).values_list("session__dated_at", flat=True))
