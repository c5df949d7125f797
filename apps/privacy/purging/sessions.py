"""Deletes sessions, with all that hangs on them and all that only they gave rise to."""

import re
from collections.abc import Collection
from itertools import accumulate

from django.db.models import Exists, OuterRef, QuerySet

from apps.conversations.admission.admit import note_removal
from apps.conversations.barring import Kind, keyed_bar
from apps.conversations.days import mark_days_dirty
from apps.conversations.models import Learning, Session, SessionLearning, Turn
from apps.core import jsontext
from apps.evaluation.models import Verdict
from apps.insights.models import Grouper, Grouping, Theme
from apps.operations import models as operations
from apps.operations.wording import quoted
from apps.privacy.models import Erasure
from apps.search.purging import call_off_indexing

SESSIONS_PER_BATCH = 500
MESSAGES_PER_BATCH = 5_000
PERSONAL_KINDS = ("profile", "user_playbook")

_WORD = re.compile(r"\w{3,}")


def sessions_of(erasure: Erasure) -> QuerySet[Session]:
    hashes = {"user_hash": erasure.user_hash, "session_hash": erasure.session_hash}
    given = {name: hash for name, hash in hashes.items() if hash is not None}
    return Session.objects.filter(project_id=erasure.project_id, **given) if given else Session.objects.none()


def expired_sessions(project_id: int, cutoff: float) -> QuerySet[Session]:
    return Session.objects.filter(project_id=project_id, last_message_at__lt=cutoff)


def erase_some_sessions(erasure: Erasure) -> None:
    """One batch. Call under the project's lock, with the erasure as it was read under that lock."""
    project_id, batch = erasure.project_id, _next_batch(sessions_of(erasure))
    bar = keyed_bar(project_id)
    origins = Turn.objects.filter(session__in=batch, channel__isnull=False).values_list("origin", flat=True)
    bar.add((Kind.RECORD, origin) for origin in origins)
    _forget_themes(project_id, batch)
    bar.add((Kind.LEARNING, each.kind, each.learning_id) for each in _delete(project_id, batch))
    shared = Session.objects.filter(project_id=project_id, session_hash__in={each.session_hash for each in batch})
    strays = {each.session_id for each in batch} - set(shared.values_list("session_id", flat=True))
    bar.add((Kind.STRAY_SESSION, id) for id in strays)

    erasure.sessions += len(batch)
    erasure.messages += sum(each.message_count for each in batch)
    if not sessions_of(erasure).exists():
        erasure.step, erasure.user_hash, erasure.session_hash = Erasure.Step.WAITING, None, None
    erasure.save()


def expire_some_sessions(project_id: int, cutoff: float) -> bool:
    """One batch, under the project's lock. False if none was left."""
    # The index on the date finds nearly all; a reported outcome may have dated the rest later than their messages.
    expired = expired_sessions(project_id, cutoff)
    batch = _next_batch(expired.filter(dated_at__lt=cutoff)) or _next_batch(expired)
    _delete(project_id, batch)
    return bool(batch)


def _next_batch(sessions: QuerySet[Session]) -> list[Session]:
    """Locked, so that a row which points to one of them is either stored first and deleted, or refused."""
    columns = ("session_id", "session_hash", "dated_at", "message_count")
    found = list(sessions.select_for_update().only(*columns)[:SESSIONS_PER_BATCH])
    totals = accumulate((each.message_count for each in found), initial=0)
    return [each for each, before in zip(found, totals, strict=False) if before < MESSAGES_PER_BATCH]


def _delete(project_id: int, sessions: Collection[Session]) -> list[Learning]:
    """Returns the learnings that went with them. A judge that is reading one loses its lease, and so stores nothing."""
    if not sessions:
        return []
    call_off_indexing()
    uses = SessionLearning.objects.filter(session__in=sessions, learning__kind__in=PERSONAL_KINDS)
    learnings = set(uses.values_list("learning_id", flat=True))
    themes = set(Grouping.objects.filter(verdict__session__in=sessions).values_list("theme_id", flat=True))
    mark_days_dirty(project_id, [each.dated_at for each in sessions])
    Session.objects.filter(pk__in=[each.pk for each in sessions]).delete()
    note_removal(project_id)
    Theme.objects.filter(
        ~Exists(Grouping.objects.filter(project_id=project_id, theme=OuterRef("pk"))), pk__in=themes
    ).delete()
    unused = list(Learning.objects.filter(pk__in=learnings, uses=None).defer("text"))
    _forget_learnings(project_id, unused)
    return unused


def _forget_themes(project_id: int, sessions: Collection[Session]) -> None:
    """A theme goes if it has a word that only these sessions' failures have. Its others are then grouped anew.

    Any theme may, since the model names themes after all the failures that it is shown, and those are later regrouped.
    """
    Grouper.objects.filter(pk=project_id).update(lease_token=0, error_code="", error_message="")
    themes = Theme.objects.filter(project_id=project_id).exclude(name=Theme.OTHER)
    words = {theme.pk: _words(f"{theme.name} {theme.description}") for theme in themes}
    reasons = Verdict.objects.filter(failure_reason__gt="").values_list("failure_reason", flat=True)
    owed = set[str]().union(*words.values()) & _words(" ".join(map(str, reasons.filter(session__in=sessions))))
    for reason in (
        reasons.filter(grouping__project_id=project_id).exclude(session__in=sessions).iterator() if owed else ()
    ):
        if not (owed := owed - _words(str(reason))):
            break
    Theme.objects.filter(pk__in=[pk for pk, own in words.items() if own & owed]).delete()


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))


def _forget_learnings(project_id: int, learnings: Collection[Learning]) -> None:
    """With the incidents about them, and the notices yet to be sent that name them."""
    if not learnings:
        return
    ids = [each.pk for each in learnings]
    operations.Incident.objects.filter(project_id=project_id, kind=operations.Kind.RULE, subject__in=ids).delete()
    names = [jsontext.encode(quoted(each.title or each.learning_id))[1:-1] for each in learnings]
    for delivery in operations.Delivery.objects.filter(channel__project_id=project_id, due_at__isnull=False):
        notice = jsontext.encode(delivery.notice)
        if any(name in notice for name in names):
            delivery.delete()
    Learning.objects.filter(pk__in=ids).delete()
