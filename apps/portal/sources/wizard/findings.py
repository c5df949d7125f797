"""A preview, arranged for someone who asks: are these my conversations?"""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from apps.conversations.turns import USER
from apps.imports.held import ReasonCount, reason_for
from apps.mappings.engine.compile import Rule, compile_mapping
from apps.mappings.models import MappingRevision
from apps.portal.editor.wording import FIELDS

Preview = dict[str, Any]

_SCOPES = {"current": "", "root": "in the root span", "trace": "anywhere in the trace"}


class Conversation(NamedTuple):
    user: str
    session: str
    version: str
    messages: list[dict[str, Any]]


class Choice(NamedTuple):
    label: str
    paths: list[str]
    place: str
    constant: str
    why: str


class ExplainedRule(NamedTuple):
    name: str
    why: str
    choices: list[Choice]


def conversations(preview: Preview) -> list[Conversation]:
    """The longest first, since they show best whether turns are grouped as they should be."""
    turns = defaultdict(list)
    for record in preview["records"]:
        if record["disposition"] == "ready":
            turns[record["user"], record["session"]].append(record)
    found = []
    for (user, session), records in turns.items():
        records.sort(key=_place)
        if messages := [message for record in records for message in _new_messages(record)]:
            found.append(Conversation(user, session, records[-1]["version"], messages))
    return sorted(found, key=lambda conversation: -len(conversation.messages))


def _place(record: dict[str, Any]) -> tuple[float, ...]:
    history, times = record["history"], [message["created_at"] or 0 for message in record["messages"]]
    return history.get("sequence") or 0, history.get("messages", 0), min(times, default=0)


def _new_messages(record: dict[str, Any]) -> list[dict[str, Any]]:
    """A record with a whole history repeats what earlier ones said."""
    messages = record["messages"]
    new = record["history"].get("new", len(messages))
    return [{**message, "from_user": message["role"] == USER} for message in messages[max(0, len(messages) - new) :]]


def reasons(preview: Preview, disposition: str) -> list[ReasonCount]:
    records = (record for record in preview["records"] if record["disposition"] == disposition)
    counts = Counter(next(iter(record["errors"]), "") for record in records)
    return [ReasonCount(code, count, reason_for(code)) for code, count in counts.most_common()]


def warnings(preview: Preview, mapping: MappingRevision) -> list[str]:
    """Guidance on fields that hold records is left out: the held reasons say the same."""
    blockers = {blocker["code"] for blocker in preview["blockers"]}
    return [*mapping.warnings, *(each["message"] for each in preview["field_guidance"] if each["code"] not in blockers)]


def explained_rules(mapping: MappingRevision) -> list[ExplainedRule]:
    evidence = mapping.rule_evidence
    return [
        ExplainedRule(rule.name, evidence.get(rule.name, ""), _choices(rule, evidence))
        for rule in compile_mapping(mapping.definition).rules
    ]


def _choices(rule: Rule, evidence: dict[str, str]) -> list[Choice]:
    choices = []
    for name, label in {"messages_path": "Messages", **FIELDS}.items():
        why = evidence.get(f"{rule.name}.{name}", "")
        if name == "messages_path":
            listed = rule.event_message if rule.turn_layout == "message_event" else rule.messages
            if listed and rule.turn_layout != "span":
                choices.append(Choice(label, [listed.path], "", "", why))
        # A proposal leaves default paths in the fields that it found nothing for.
        elif (field := rule.fields.get(name)) and (why or not evidence) and (field.pointers or field.constant):
            place = _SCOPES.get(field.scope, "in a related span")
            choices.append(Choice(label, [pointer.path for pointer in field.pointers], place, field.constant, why))
    return choices
