"""Traffic of other shapes than the peers' workload, made from its records. Each seed gives sessions of its own."""

from tests.benchmarks.rig import peer_module
from tests.sources import mapping


def turns(count, seed):
    records = peer_module("otlp").records(count, seed)
    for record in records:
        record["span_attributes"] = {"name": "turn"}
    return records


def deep_traces(count, seed):
    """A turn with 29 tool calls beneath it."""
    records = turns(count, seed)
    for number, record in enumerate(records):
        if number % 30:
            root = records[number - number % 30]
            record |= {"root_span_id": root["root_span_id"], "span_parents": [root["span_id"]], "metadata": {}}
            record["span_attributes"] = {"name": "search", "type": "tool"}
    return records


def long_messages(count, seed):
    records = turns(count, seed)
    texts = [record["output"] for record in records[:53]]
    for record in records:
        for side in ("input", "output"):
            record[side] = " ".join([record[side], *texts])[:50_000]
    return records


def many_learnings(count, seed):
    """Each turn is given 20 of 5,000."""
    records = turns(count, seed)
    for number, record in enumerate(records):
        given = [{"kind": "profile", "learning_id": str((number * 7 + 251 * k) % 5_000)} for k in range(20)]
        record["metadata"]["reflexio"]["retrieved_learnings"] = given
    return records


def many_sources(count, seed):
    records = turns(count, seed)
    for number, record in enumerate(records):
        record["metadata"]["environment"] = f"source-{number // 3 % 200}"
    return records


def one_session(count, seed):
    records = turns(count, seed)
    for record in records:
        record["metadata"] |= {name: records[0]["metadata"][name] for name in ("user_id", "session_id")}
    return records


def one_session_of_events(count, seed):
    records = one_session(count, seed)
    for number, record in enumerate(records):
        message = {"role": ("user", "assistant")[number % 2], "content": record.pop(("input", "output")[number % 2])}
        record["metadata"] |= {"message_sequence": number, "message": message}
    return records


def repeated_histories(count, seed):
    """Ten sessions, in which each record repeats all that was said before. The size is in messages sent."""
    length = round((count / 10) ** 0.5)
    records, history = turns(10 * length, seed), []
    for number, record in enumerate(records):
        history = history if number % length else []
        history = [*history, {"role": "user", "content": record["input"]}]
        history.append({"role": "assistant", "content": record["output"]})
        first = records[number - number % length]
        record |= {"input": history, "metadata": first["metadata"] | {"session_id": first["id"]}}
    return records


HISTORIES = mapping(rule={"turn_layout": "history_append", "messages_path": "/input", "history_unbranched": True})
EVENTS = mapping(rule={"turn_layout": "message_event", "history_unbranched": True})

# The traffic, its mapping, the smaller of its two sizes, and the messages that a record adds.
SHAPES = {
    "traces of 30 spans": (deep_traces, mapping(), 4_500, 2 / 30),
    "50 KB messages": (long_messages, mapping(), 120, 2),
    "repeated histories": (repeated_histories, HISTORIES, 16_000, 2),
    "5,000 learnings": (many_learnings, mapping(), 2_000, 2),
    "200 sources": (many_sources, mapping(), 3_000, 2),
    "one long session": (one_session, mapping(), 4_000, 2),
    "one long session of events": (one_session_of_events, EVENTS, 6_000, 1),
}
