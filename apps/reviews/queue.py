"""Hands sessions to reviewers, and takes their answers."""

import time
from collections import Counter
from random import Random, SystemRandom

from django.db import transaction
from django.db.models import Max

from apps.conversations.models import Message, Session
from apps.core.errors import Conflict, NotFound
from apps.core.times import HOUR, day_of
from apps.evaluation.judges.transcript import Line, read_lines
from apps.projects.models import Project
from apps.projects.services import lock_project
from apps.reviews.chances import count_draw
from apps.reviews.models import Answer, Label, LabelQuerySet
from apps.reviews.pools import Pool
from apps.reviews.sampling import Stratum, choose, choose_stratum

HELD_SECONDS = HOUR
"""How long a reviewer keeps an unanswered session, and may take back an answer."""


@transaction.atomic
def next_label(pool: Pool, *, reviewer: str, random: Random | None = None, scripted: bool = False) -> Label | None:
    """The reviewer's unanswered session, or else a new draw. None when every session has been seen."""
    project = pool.scope.project
    lock_project(project.pk)
    unanswered = project.labels.filter(answer="")
    abandoned = unanswered.filter(changed_at__lt=time.time() - HELD_SECONDS)
    abandoned.filter(chance=None).delete()
    abandoned.update(answer=Answer.SKIP)  # These were answered and taken back, so their draws already count.
    if held := unanswered.filter(reviewer=reviewer, pool=pool.key).unchanged().order_by("pk").first():
        return held
    if not (found := _draw(pool, random or SystemRandom())):
        return None
    session, odds = found
    return project.labels.create(
        session=session,
        revision=session.revision,
        reviewer=reviewer,
        is_scripted=scripted,
        drawn_at=time.time(),
        changed_at=time.time(),
        pool=pool.key,
        last_message=Message.objects.aggregate(last=Max("pk"))["last"],
        odds=odds,
    )


@transaction.atomic
def answer_label(project: Project, pk: int, *, reviewer: str, answer: str) -> Label:
    """Giving the same answer again changes nothing."""
    label = _own_label(project, pk, reviewer)
    if label.answer == answer:
        return label
    if label.answer:
        raise Conflict("This session has been answered already.", code="already_answered")
    if answer != Answer.SKIP and label.chance is None:
        count_draw(label)
    label.answer, label.changed_at = answer, time.time()
    label.save(update_fields=["answer", "changed_at", "chance"])
    return label


@transaction.atomic
def undo_label(project: Project, pk: int, *, reviewer: str) -> Label:
    """The session is before the reviewer again."""
    label = _own_label(project, pk, reviewer)
    if not label.is_unchanged:
        raise Conflict("The session has changed since, so this label no longer counts.", code="session_changed")
    if label.answer and label.changed_at < time.time() - HELD_SECONDS:
        raise Conflict("An answer can be taken back only within an hour.", code="too_late")
    label.answer, label.changed_at = "", time.time()
    label.save(update_fields=["answer", "changed_at"])
    return label


def label_by_hand(session: Session, *, reviewer: str, answer: str) -> Label:
    """The session can still be drawn: leaving out the ones that someone picked would bias the rest."""
    now = time.time()
    return session.labels.create(
        project_id=session.project_id,
        revision=session.revision,
        reviewer=reviewer,
        answer=answer,
        is_hand_picked=True,
        drawn_at=now,
        changed_at=now,
    )


def blind_lines(label: Label | None) -> list[Line]:
    """The messages as a judge gets them, which is without anything that a judge has said."""
    return read_lines(label.session_id) if label and label.session_id else []


def recent_answers(pool: Pool, *, reviewer: str) -> LabelQuerySet:
    """Those that can be taken back, the latest first."""
    own = Label.objects.filter(project=pool.scope.project, reviewer=reviewer, pool=pool.key).exclude(answer="")
    return own.filter(changed_at__gte=time.time() - HELD_SECONDS).unchanged().order_by("-changed_at", "-pk")


def _own_label(project: Project, pk: int, reviewer: str) -> Label:
    lock_project(project.pk)
    label = project.labels.drawn().select_related("session").filter(pk=pk, reviewer=reviewer).first()
    if label is None or label.session is None:
        raise NotFound(
            "This session is not with this reviewer. One left unanswered for an hour goes back in the queue."
        )
    return label


def _draw(pool: Pool, random: Random) -> tuple[Session, dict[Stratum, float]] | None:
    """Picks a verdict, then a day by its count of unseen sessions, so that only one day's rows are read."""
    seen = Label.objects.within(pool.scope).drawn().unchanged()
    left = {stratum: Counter(counts) for stratum, counts in pool.by_day.items()}
    taken = set()
    for pk, dated_at, verdict in seen.values_list("session", "session__dated_at", "session__outcome__is_success"):
        taken.add(pk)
        left.get(Stratum.of(verdict), Counter())[day_of(dated_at)] -= 1
    left = {stratum: +counts for stratum, counts in left.items() if pool.sizes[stratum]}
    while any(left.values()):
        stratum, odds = choose_stratum({stratum: counts.total() for stratum, counts in left.items()}, random)
        day = choose(left[stratum], random)
        if ids := [pk for pk in pool.sessions(stratum, day).values_list("pk", flat=True) if pk not in taken]:
            return Session.objects.get(pk=random.choice(ids)), odds
        del left[stratum][day]  # Its sessions have changed since the pool was counted.
    return None
