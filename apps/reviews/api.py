from functools import partial
from typing import Any

from apps.evaluation.sessions.listing import get_session
from apps.projects import routes
from apps.projects.models import Project
from apps.reviews import queue
from apps.reviews import serializers as schemas
from apps.reviews.findings import Findings
from apps.reviews.models import Label
from apps.reviews.pools import Pool
from apps.reviews.serializers import PoolQuery

endpoint = partial(routes.endpoint, tag="Reviews")


@endpoint(body=schemas.ReviewerInput, query=PoolQuery, answer=schemas.BlindSessionSerializer)
def next_review(project: Project, reviewer: str, **filters: Any) -> dict[str, Any]:
    """A session drawn at random, without its verdict. Asking again gives the same one until it is answered."""
    return _blind(queue.next_label(Pool(PoolQuery.scope(project, filters)), reviewer=reviewer))


@endpoint(body=schemas.ReviewAnswerInput, answer=schemas.AnsweredSerializer)
def answer_review(project: Project, id: int, **body: Any) -> Label:
    """Label or skip a drawn session."""
    return queue.answer_label(project, id, **body)


@endpoint(body=schemas.ReviewerInput, answer=schemas.BlindSessionSerializer)
def undo_review(project: Project, id: int, reviewer: str) -> dict[str, Any]:
    """Take back an answer of the last hour, and get its session again."""
    return _blind(queue.undo_label(project, id, reviewer=reviewer))


@endpoint(body=schemas.HandPickedInput, answer=schemas.LabelSerializer, status=201)
def add_hand_picked_label(project: Project, session: int, **body: Any) -> Label:
    """Label a session of your choice. It can be listed as a disagreement, but enters no rate."""
    return queue.label_by_hand(get_session(project, session), **body)


@endpoint(query=schemas.LabelsQuery, answer=schemas.LabelPageSerializer)
def list_labels(project: Project, disagreeing: bool, cursor: int, limit: int, **filters: Any) -> dict[str, Any]:
    """Answered labels beside the sessions' verdicts, the latest first."""
    labels = Label.objects.within(PoolQuery.scope(project, filters)).exclude(answer="").filter(pk__lt=cursor)
    wanted = labels.disagreeing() if disagreeing else labels
    found = list(wanted.select_related("session__outcome").order_by("-pk")[: limit + 1])
    next_cursor = found[limit - 1].pk if len(found) > limit else None
    return schemas.LabelPageSerializer({"results": found[:limit], "next_cursor": next_cursor}).data


@endpoint(query=PoolQuery, answer=schemas.FindingsSerializer)
def get_review_summary(project: Project, **filters: Any) -> Findings:
    """The success rate corrected by the labels, and the verdicts' agreement with them."""
    return Findings(Pool(PoolQuery.scope(project, filters)))


def _blind(label: Label | None) -> dict[str, Any]:
    return schemas.BlindSessionSerializer({"label_id": label and label.pk, "messages": queue.blind_lines(label)}).data
