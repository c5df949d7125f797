"""The demo's scripted verdicts: on sessions, on their learnings and on their shadow replies."""

from collections import defaultdict
from random import Random
from typing import Any

from apps.conversations.models import Message
from apps.evaluation.models import Diagnosis, Impact, Lean
from apps.evaluation.outcomes.reported import MAX_RESULTS, report_outcomes
from apps.evaluation.outcomes.scripted import (
    ScriptedComparison,
    ScriptedLearningVerdict,
    script_comparisons,
    script_learning_verdicts,
)
from apps.portal.demo.conversations import Conversation
from apps.portal.demo.script import Rule, Script
from apps.projects.models import Project

UNJUDGED_ONE_IN = 300
COMPARISON_REASONS = {
    Lean.REGULAR_IS_BETTER: "The served reply is specific to this customer and says what happens next.",
    Lean.REGULAR_IS_SLIGHTLY_BETTER: "Both are correct; the served reply gives a little more detail.",
    Lean.TIED: "The two replies tell the customer the same thing.",
    Lean.SHADOW_IS_SLIGHTLY_BETTER: "Both would do; the shadow reply is more direct.",
    Lean.SHADOW_IS_BETTER: "The shadow reply does what the customer asked, and the served reply does not.",
}


def script_verdicts(project: Project, conversations: list[Conversation], script: Script, random: Random) -> None:
    # Each exchange is two messages, so a session's first reply is at place 1.
    messages = defaultdict(list)
    stored = Message.objects.filter(session__project=project).order_by(*Message.IN_ORDER)
    for session_id, pk in stored.values_list("session__session_id", "pk"):
        messages[session_id].append(pk)
    learnings = dict(project.learnings.values_list("learning_id", "pk"))
    judged = [each for number, each in enumerate(conversations, 1) if number % UNJUDGED_ONE_IN]

    for start in range(0, len(judged), MAX_RESULTS):
        outcomes = [_outcome(each, messages[each.session_id]) for each in judged[start : start + MAX_RESULTS]]
        report_outcomes(project.pk, outcomes, scripted=True)
    script_comparisons(
        project.pk,
        [_comparison(each, messages[each.session_id][1], random) for each in conversations if each.exchanges[0].shadow],
    )
    script_learning_verdicts(
        project.pk,
        [
            _learning_verdict(each, script.rules[name], messages[each.session_id][1], learnings[name], random)
            for each in judged
            for name in each.rules
        ],
    )


def _outcome(conversation: Conversation, messages: list[int]) -> dict[str, Any]:
    asked = zip(conversation.exchanges, messages[::2], strict=True)
    return {
        "user_id": conversation.user_id,
        "session_id": conversation.session_id,
        "is_success": conversation.success,
        "failure_type": conversation.failure_type or None,
        "failure_reason": conversation.reason or None,
        "is_escalated": conversation.escalated,
        "number_of_correction_per_session": conversation.corrections,
        "correction_messages": [message for exchange, message in asked if exchange.corrects],
        "user_turns_to_resolution": conversation.corrections + 1 if conversation.success else None,
    }


def _comparison(conversation: Conversation, reply: int, random: Random) -> ScriptedComparison:
    went_well = conversation.success and not conversation.corrections
    [lean] = random.choices(list(COMPARISON_REASONS), [35, 38, 21, 6, 0] if went_well else [0, 0, 0, 0, 1])
    return ScriptedComparison(reply, lean, COMPARISON_REASONS[lean], random.random() < 0.5)


def _learning_verdict(
    conversation: Conversation, rule: Rule, reply: int, learning: int, random: Random
) -> ScriptedLearningVerdict:
    went_well = conversation.success and not conversation.corrections
    relevant = random.random() < (0.92 if rule.effect else 0.55)
    impact, diagnosis, reason = Impact.NEUTRAL, Diagnosis.NO_ISSUE, "The reply would have been the same without it."
    if conversation.failure_type == "system_error":
        diagnosis, reason = Diagnosis.EXTERNAL_FAILURE, "A tool timed out before the rule could matter."
    elif relevant and rule.effect < 0 and not went_well:
        impact, diagnosis, reason = Impact.NEGATIVE, Diagnosis.CONTENT_DEFECT, rule.diagnosis
    elif relevant and rule.effect > 0 and went_well:
        impact, reason = Impact.POSITIVE, rule.diagnosis
    elif relevant and rule.effect > 0:
        diagnosis, reason = Diagnosis.APPLICATION_FAILURE, "The rule fitted, but the first reply did not follow it."
    elif relevant and not rule.effect:
        reason = rule.diagnosis
    relevance = "It fits what the customer asked for." if relevant else "Nothing in the request called for it."
    if rule.kind == "profile":
        return ScriptedLearningVerdict(reply, learning, relevant, impact, relevance, reason)
    return ScriptedLearningVerdict(reply, learning, relevant, impact, relevance, reason, diagnosis, reason)
