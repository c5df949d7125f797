"""A session's messages, with all that is known about each."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import F, QuerySet

from apps.conversations.admission.sessions import is_user
from apps.conversations.models import Learning, Message, Score, Session, Turn
from apps.evaluation.configuration import settings_of
from apps.evaluation.models import LearningVerdict, ShadowComparison, Verdict


@dataclass
class Use:
    learning: Learning
    cited: bool
    verdict: LearningVerdict | None


@dataclass
class Line:
    message: Message
    turn: Turn
    is_user: bool
    is_correction: bool
    ends_turn: bool
    uses: list[Use]
    comparison: ShadowComparison | None
    scores: list[Score]
    """Those of the turn, on its last message."""

    @property
    def tool_calls(self) -> list[dict[str, str]]:
        parts = ("name", "arguments", "result", "error")
        return [{part: call.get(part) or "" for part in parts} for call in self.message.tool_calls or ()]


class Transcript:
    def __init__(self, session: Session) -> None:
        self.session = session
        order = list(session.messages.order_by(*Message.IN_ORDER).values_list("pk", "turn_id"))
        self.ids = [pk for pk, _ in order]
        self._last_of_turn = {turn_id: pk for pk, turn_id in order}
        outcome = getattr(session, "outcome", None)
        marked = set(outcome.correction_messages if outcome else ())
        self.corrections = [pk for pk in self.ids if pk in marked]

    def lines(self, ids: Sequence[int]) -> list[Line]:
        """Makes the same few queries for any number of messages."""
        messages = Message.objects.select_related("turn").in_bulk(ids)
        learnings = Learning.objects.in_bulk({pk for each in messages.values() for pk, _ in each.learnings or ()})
        verdicts = {(v.message_id, v.learning_id): v for v in LearningVerdict.objects.filter(message__in=ids)}
        version = settings_of(self.session.project_id).shadow_prompt_version
        comparisons = {
            c.message_id: c for c in ShadowComparison.objects.filter(message__in=ids, prompt_version=version)
        }
        scores = defaultdict(list)
        for score in Score.objects.filter(turn__in={each.turn_id for each in messages.values()}).order_by("name"):
            scores[self._last_of_turn.get(score.turn_id)].append(score)

        def uses(message: Message) -> list[Use]:
            cited = dict(sorted(map(tuple, message.learnings or ())))  # Cited sorts last, and wins over retrieved.
            return [Use(learnings[pk], cited[pk], verdicts.get((message.pk, pk))) for pk in cited if pk in learnings]

        return [
            Line(
                message,
                message.turn,
                is_user=is_user(message.role),
                is_correction=pk in self.corrections,
                ends_turn=self._last_of_turn.get(message.turn_id) == pk,
                uses=uses(message),
                comparison=comparisons.get(pk),
                scores=scores[pk],
            )
            for pk in ids
            if (message := messages.get(pk))
        ]


def verdicts_of(session: Session) -> QuerySet[Verdict]:
    """The one that counts, then the others, newest first."""
    verdicts = session.verdicts.select_related("judge", "call").defer("call__packed_prompt")
    return verdicts.order_by(F("outcome_of").desc(nulls_last=True), "-created_at", "-pk")
