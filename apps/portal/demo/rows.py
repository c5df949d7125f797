"""The demo's conversations as Braintrust would have logged them."""

from collections.abc import Iterator
from random import Random
from typing import Any

from apps.core.times import to_iso
from apps.portal.demo.conversations import Conversation, Exchange
from apps.portal.demo.script import Script

Row = dict[str, Any]

POINTERS = {
    "user": "/metadata/user_id",
    "session": "/metadata/session_id",
    "input": "/input",
    "output": "/output",
    "shadow": "/metadata/shadow_reply",
    "version": "/metadata/agent_version",
    "references": "/metadata/reflexio/retrieved_learnings",
    "source": "/metadata/environment",
    "timestamp": "/created",
    "completion": "/metrics/end",
}
MAPPING = {
    "version": 3,
    "unmatched": "excluded",
    "rules": [
        {
            "name": "Support reply",
            "when": [{"path": "/span_attributes/name", "values": ["reply"]}],
            "fields": {name: {"path": path} for name, path in POINTERS.items()},
        }
    ],
}


def rows_of(conversation: Conversation, script: Script, random: Random) -> Iterator[Row]:
    for number, exchange in enumerate(conversation.exchanges):
        trace = f"{conversation.session_id}-{number + 1}"
        row = _span(trace, trace, exchange, name="reply", type="task")
        row |= {"input": exchange.asked, "output": exchange.answered}
        row["metadata"] = metadata = {
            "user_id": conversation.user_id,
            "session_id": conversation.session_id,
            "agent_version": conversation.version,
            "environment": conversation.source,
        }
        if number == 0:
            learnings = [_learning(name, script) for name in conversation.rules]
            metadata["reflexio"] = {"retrieved_learnings": learnings}  # type: ignore[assignment]
            row["scores"] = _scores(conversation, random)
        if exchange.shadow:
            metadata["shadow_reply"] = exchange.shadow
        yield row
        if tool := exchange.tool:
            span = _span(f"{trace}-tool", trace, exchange, name=tool["name"], type="tool")
            yield span | {"span_parents": [trace], **{key: tool[key] for key in ("input", "output", "error")}}


def without_session(row: Row) -> Row:
    """A reply that was logged without its session id, which the import holds."""
    trace = f"{row['id']}-unlinked"
    return row | {
        "id": trace,
        "span_id": trace,
        "root_span_id": trace,
        "metadata": row["metadata"] | {"session_id": None},
    }


def _span(id: str, trace: str, exchange: Exchange, **attributes: str) -> Row:
    return {
        "id": id,
        "span_id": id,
        "root_span_id": trace,
        "created": to_iso(exchange.at),
        "span_attributes": attributes,
        "metrics": {"start": exchange.at, "end": exchange.at + 2},
    }


def _learning(name: str, script: Script) -> Row:
    rule = script.rules[name]
    return {"kind": rule.kind, "learning_id": name, "title": rule.title, "text": rule.text}


def _scores(conversation: Conversation, random: Random) -> dict[str, float]:
    if random.random() > 0.5:
        return {}
    means = {"Factuality": 0.91 if conversation.success else 0.42, "Tone": 0.86}
    scores = {name: round(min(max(random.gauss(mean, 0.08), 0), 1), 2) for name, mean in means.items()}
    if random.random() < 0.6:
        scores["Thumbs up"] = float(random.random() < (0.9 if conversation.success else 0.15))
    return scores
