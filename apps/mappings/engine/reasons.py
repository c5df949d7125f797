"""Reason codes in plain words."""

from typing import NamedTuple

from apps.conversations.turns import MAX_ID_LENGTH

from .layouts import MAX_MESSAGES
from .values import MAX_TEXT_LENGTH, Fault


class Reason(NamedTuple):
    title: str
    advice: str


_SUBJECTS = {
    "user": "user id",
    "session": "session id",
    "input": "user's message",
    "output": "agent's reply",
    "shadow": "shadow reply",
    "version": "agent version",
    "source": "source",
    "timestamp": "time",
    "completion": "sign of completion",
}
_AS_TEXT = "Point at the text inside it, or choose a transform that reads messages or text blocks."
_AS_ID = "Point at a single value. If it is a number, choose the string transform."


def _field_reasons(name: str, subject: str) -> dict[str, Reason]:
    spoken = name in ("input", "output", "shadow")
    limit = MAX_TEXT_LENGTH if spoken else MAX_ID_LENGTH
    reasons = {
        Fault.MISSING: Reason(
            f"No {subject}", f"The mapped path is blank or finds nothing here. Map the {subject}, or add a fallback."
        ),
        Fault.INVALID: Reason(f"The {subject} is not text", _AS_TEXT if spoken else _AS_ID),
        Fault.TOO_LONG: Reason(
            f"The {subject} is too long", f"It has over {limit:,} characters. Check that the path finds nothing else."
        ),
        Fault.AMBIGUOUS: Reason(
            f"More than one {subject}", "The spans of this trace disagree. Read it from one span, not from the trace."
        ),
    }
    return {fault.value.format(name): reason for fault, reason in reasons.items()}


REASONS = {
    **{code: reason for item in _SUBJECTS.items() for code, reason in _field_reasons(*item).items()},
    "invalid_timestamp": Reason(
        "The time cannot be read", "It must be ISO 8601 text with a zone, or Unix seconds (not milliseconds)."
    ),
    "not_finished": Reason(
        "Not finished", "The span has no end yet. It is imported when its end arrives; else check the completion path."
    ),
    "unreadable_record": Reason(
        "The row cannot be read", "The record shows the row and what is wrong with it. Correct it and send it again."
    ),
    "no_matching_rule": Reason(
        "No rule applies", "If this span is a turn, add a rule for it or widen a rule's conditions."
    ),
    "unmatched_turn": Reason(
        "Looks like a turn, but no rule applies",
        "Its trace gave no turn, perhaps because a name or a prompt changed. Widen a rule's conditions, or set "
        "hold_lookalikes to false to leave such spans out.",
    ),
    "rival_replies": Reason(
        "Several model calls answer the same words",
        "One may be a guardrail or a checker. Add a condition that only the call with the real reply meets.",
    ),
    "rule_conflict": Reason("Several rules apply", "Add conditions so that each record meets those of one rule only."),
    "tool_step": Reason("A step towards a reply", "The model asked for a tool here. The final reply makes the turn."),
    "scorer_span": Reason("Part of a scorer", "Scorers and their model calls describe a turn and are never one."),
    "outer_level": Reason("An outer copy of a turn", "A span beneath this one meets the same rule and speaks for it."),
    "internal_message": Reason("Not a spoken message", "System, tool and empty messages are left out."),
    "authority_unresolved": Reason(
        "No level is chosen", "The rule says that turns are logged at several levels. Set authority to current or root."
    ),
    "root_missing": Reason(
        "The trace's root span is missing",
        "The rule needs the root. The record is imported if that arrives; else use only the span's own values.",
    ),
    "root_ambiguous": Reason(
        "The trace has several roots", "None of them is above this span. Use the span's own values."
    ),
    "related_missing": Reason(
        "The related span is missing", "No other span of the trace meets the related source's conditions."
    ),
    "related_ambiguous": Reason(
        "Several related spans fit", "Add a condition or a correlation so that exactly one does."
    ),
    "trace_incomplete": Reason(
        "Only part of the trace was read", "The rule needs other spans of the trace, and the lookup was cut short."
    ),
    "missing_messages": Reason("No messages", "The messages path finds nothing that the user or the agent said."),
    "invalid_messages": Reason("Not a list of messages", "Point at a list whose items each have a role and content."),
    "too_many_messages": Reason("Too many messages", f"One record may list up to {MAX_MESSAGES:,} messages."),
    "message_too_long": Reason("A message is too long", f"It has over {MAX_TEXT_LENGTH:,} characters."),
    "unknown_role": Reason("A message has an unknown role", "Check the role path, or add the role to the role map."),
    "missing_message_id": Reason(
        "A message has no id", "Check the message id path. Without ids, use the history_append layout."
    ),
    "duplicate_message_id": Reason("Two messages share an id", "Point the message id path at a unique value."),
    "missing_branch": Reason(
        "No usable branch id", "Check the branch path, or clear it and say that histories never branch."
    ),
    "history_edited": Reason(
        "The history was edited",
        "A message differs from the one already imported in its place. If conversations can branch, map the branch "
        "id. If old messages are dropped, use message ids or the span layout.",
    ),
    "missing_sequence": Reason("No sequence number", "Check the path of the event's sequence number."),
    "invalid_sequence": Reason("The sequence number cannot be read", "It must be a whole number, 0 or more."),
    "sequence_gap": Reason(
        "Waiting for an earlier message", "It is imported when that arrives, or after a short wait."
    ),
    "late_message": Reason(
        "Arrived after later messages", "To add it at the end of its conversation, retry it and confirm appending."
    ),
    "appended_late": Reason("Added at the end", "It arrived after later messages had been imported."),
    "preview_shortened": Reason("Shortened for this preview", "The import keeps all of it."),
    "span_failed": Reason("The span ended in an error", "The record shows the error, whose text is never a reply."),
    "payload_withheld": Reason(
        "The provider sent a link in place of the text",
        "LangSmith keeps this run's input or output in its blob storage, and Turnlight follows no such link. "
        "Export the run with its text, and upload that as a file.",
    ),
    "path_enters_json_text": Reason(
        "A path leads into JSON that was logged as text", "Only mapping version 3 steps into such text."
    ),
    "references_malformed": Reason(
        "The learnings cannot be read", "They must be a list in which every item has a known kind and an id."
    ),
    "references_unresolvable": Reason(
        "The learnings cannot be tied to this reply",
        "Their span is missing, or its response id is not the span id of the reply.",
    ),
    "references_ambiguous": Reason("Several lists of learnings fit", "Narrow their scope to a single span."),
}


def explain(code: str) -> Reason:
    words = code.replace("_", " ").strip().capitalize()
    return REASONS.get(code) or Reason(words or "No reason given", "Open the record to see what was logged.")
