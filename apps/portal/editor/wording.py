"""The mapping language's keys and choices, as the editor names them."""

from collections.abc import Sequence

FIELDS = {
    "input": "User's message",
    "output": "Agent's reply",
    "user": "User id",
    "session": "Session id",
    "version": "Agent version",
    "source": "Source",
    "references": "Learnings",
    "timestamp": "Time",
    "completion": "Finished",
    "shadow": "Shadow reply",
}

LABELS = {
    "version": "Mapping version",
    "rules": "Rules",
    "unmatched": "Spans that meet no rule",
    "hold_lookalikes": "Hold spans that look like turns but meet no rule, or that compete for one turn",
    "evaluation_only": "Judge these conversations, but learn nothing from them",
    "name": "Name",
    "when": "Conditions",
    "scope": "Read from",
    "path": "Path",
    "op": "Test",
    "values": "Value",
    "fallback": "Fallback path",
    "transform": "Read as",
    "constant": "Constant",
    "related_sources": "Related spans",
    "correlations": "Correlations",
    "current_path": "Path in the turn's span",
    "related_path": "Path in the related span",
    "layout": "A turn is logged",
    "authority": "Level that speaks",
    "kindField": "Path of a learning's kind",
    "idField": "Path of a learning's id",
    "reference_response_id_path": "Path of the reply's span id",
    "reference_kind": "Kind of a learning that has none",
    "turn_layout": "Each span holds",
    "messages_path": "Path of the list of messages",
    "message_content_path": "Path of a message's text",
    "message_role_path": "Path of a message's role",
    "message_references_path": "Path of a message's learnings",
    "message_id_path": "Path of a message's id",
    "role_map": "Roles",
    "logged": "Logged role",
    "role": "Speaker",
    "allow_user_only": "Accept a user's message that has no reply",
    "history_branch_path": "Path of the branch id",
    "history_unbranched": "Conversations never branch",
    "event_sequence_path": "Path of the sequence number",
    "event_message_path": "Path of the message",
    "event_settle_seconds": "Seconds to wait for a gap",
}

HELP = {
    "version": "Raised by itself when a setting needs a later one.",
    "authority": "Counts only when a turn is logged at several levels.",
    "reference_response_id_path": "For learnings on a related span: where that span names the reply.",
}

CHOICES: dict[str, dict[str, str]] = {
    "version": {"1": "1", "2": "2: related spans", "3": "3: messages, whole traces and JSON in text"},
    "unmatched": {"excluded": "Exclude them", "held": "Hold them"},
    "scope": {"current": "This span", "root": "Root span", "trace": "Any span"},
    "op": {"eq": "is", "in": "is one of", "exists": "is present"},
    "transform": {
        "none": "As it is",
        "string": "Number as text",
        "json": "Quoted JSON",
        "text_blocks": "All text blocks",
        "first_text_block": "First text block",
        "last_user_message": "Last user message",
        "last_agent_message": "Last agent message",
    },
    "layout": {"standard": "Once in its trace", "nested": "At several levels of its trace"},
    "authority": {"unresolved": "Not chosen: hold the record", "current": "The innermost span", "root": "The root"},
    "reference_kind": {
        "": "None",
        "profile": "Profile",
        "user_playbook": "User playbook",
        "agent_playbook": "Agent playbook",
    },
    "turn_layout": {
        "span": "One message and its reply",
        "turn_array": "A list of new messages",
        "history_ids": "The history so far, with message ids",
        "history_append": "The history so far, without ids",
        "message_event": "A single message",
    },
    "role": {"User": "User", "Agent": "Agent"},
}


def scope_in_words(scope: str) -> str:
    return CHOICES["scope"].get(scope) or f"Related: {scope.partition('.')[2]}"


def place_in_words(steps: Sequence[str]) -> str:
    """`rules`, `0`, `fields`, `user`, `path` as "Rule 1 › User id › Path"."""
    words: list[str] = []
    for before, step in zip(["", *steps], steps, strict=False):
        if before == "fields":
            words.append(FIELDS.get(step, step))
        elif step.isascii() and step.isdigit() and before in LABELS:
            words[-1] = f"{words[-1].removesuffix('s')} {int(step[:9]) + 1}"
        elif step != "fields":
            words.append(LABELS.get(step, step))
    return " › ".join(words)
