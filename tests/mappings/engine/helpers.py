import json
from pathlib import Path

from apps.connections.providers.records import is_scorer, new_record
from apps.core.hashing import hash64
from apps.core.times import to_iso
from apps.mappings.engine.compile import compile_mapping
from apps.mappings.engine.outcomes import Trace
from apps.mappings.engine.propose import propose
from apps.mappings.engine.run import map_records
from apps.mappings.language import DEFAULT_POINTERS, expand_definition
from apps.streams.readers.files import read_file

NOW = 1_800_000_000.0
REPOSITORY = Path(__file__).parents[3]
RECORDINGS = REPOSITORY / "tests/data/traces"
CASES = sorted(path.parent.name for path in RECORDINGS.glob("*/expected.json"))
IDS = {"user_id": "ana", "session_id": "s1"}


def span(id="a", *, parent=None, trace=None, at=0, name="turn", type="task", **fields):
    """A finished span. A root is its own trace, and a child is in its parent's unless told."""
    start = NOW - 1000 + at
    defaults = {
        "created": to_iso(start),
        "metrics": {"start": start, "end": start + 0.5},
        "span_attributes": {"name": name, "type": type},
    }
    return new_record(id=id, span_id=id, trace_id=trace or parent or id, parent_id=parent, **defaults | fields)


def turn(id="a", *, input="Hi there", output="Hello to you", metadata=None, **fields):
    return span(id, input=input, output=output, metadata=IDS | (metadata or {}), **fields)


def user(text, **more):
    return {"role": "user", "content": text, **more}


def agent(text, **more):
    return {"role": "assistant", "content": text, **more}


def rule(fields=None, **settings):
    """A rule with the default pointers, except for the fields given."""
    return {"fields": {name: {"path": path} for name, path in DEFAULT_POINTERS.items()} | (fields or {}), **settings}


def mapping(*rules, **settings):
    return compile_mapping(expand_definition({"rules": list(rules) or [{}], **settings}))


def where(path, *values, **more):
    return {"path": path, "op": "in" if values else "exists", "values": list(values), **more}


def traces_of(records, *, complete=True):
    traces = {}
    for record in records:
        traces.setdefault(record["root_span_id"], Trace([], complete)).records.append(record)
    return traces


def selected(records):
    return [record for record in records if not is_scorer(record)]


def run(compiled, records, *, context=(), complete=True, final=True, earlier=lambda sessions: {}, now=NOW, **options):
    traces = traces_of([*records, *context], complete=complete)
    return map_records(compiled, selected(records), traces, earlier=earlier, now=now, final=final, **options)


def one(compiled, record, **options):
    return run(compiled, [record], **options)[0]


def state(outcome):
    return (outcome.disposition.value, *outcome.errors)


def texts(outcome):
    assert outcome.turn, outcome.errors
    return [message.content for message in outcome.turn.messages]


def stored(outcomes):
    """Each session's messages in order, each as the earliest turn that has it."""
    sessions = {}
    turns = [outcome.turn for outcome in outcomes if outcome.turn]
    for each in sorted(turns, key=lambda each: (each.created_at, len(each.messages), each.origin)):
        for message in each.messages:
            sessions.setdefault((each.user_id, each.session_id), {}).setdefault(message.key, message)
    return {key: sorted(messages.values(), key=lambda each: each.position) for key, messages in sessions.items()}


def conversations(outcomes):
    return {key: [(each.role, each.content) for each in messages] for key, messages in stored(outcomes).items()}


def read(path):
    with path.open("rb") as file:
        return list({record["id"]: record for record in read_file(file, now=NOW).records}.values())


def recording(case):
    """A recording's records, and the conversations that they must give."""
    folder = RECORDINGS / case
    expected = json.loads((folder / "expected.json").read_text())["conversations"]
    records = read(next(path for path in folder.iterdir() if path.name != "expected.json"))
    return records, {
        (each["user"], each["session"]): [(message["role"], message["content"]) for message in each["messages"]]
        for each in expected
    }


def proposed(records, sample=None):
    """The proposal for some records, or for a sample of them with their traces, and its compiled mapping."""
    sample = selected(records) if sample is None else sample
    sampled = {record["root_span_id"] for record in sample}
    proposal = propose(sample, traces_of(record for record in records if record["root_span_id"] in sampled))
    return proposal, compile_mapping(expand_definition(proposal.definition))


def copies(records, count):
    """The same traffic again and again, with other span, user and session ids."""
    text = json.dumps(records)
    made = []
    for number in range(count):
        for record in json.loads(text.replace("conv-", f"conv{number}-").replace("u-100", f"u{number}-100")):
            record |= {key: f"{number}.{record[key]}" for key in ("id", "span_id", "root_span_id")}
            made.append(record | {"span_parents": [f"{number}.{parent}" for parent in record["span_parents"]]})
    return made


def roots_first(records, size=50):
    """A sample as a source takes it, and its traces."""
    sample = sorted(selected(records), key=lambda record: (not record["is_root"], hash64(record["id"])))[:size]
    sampled = {record["root_span_id"] for record in sample}
    return sample, traces_of(record for record in records if record["root_span_id"] in sampled)
