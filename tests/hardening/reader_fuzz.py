"""Valid files and OTLP requests, damaged at random. A reader may refuse one, and must not crash on it."""

import csv
import gzip
import json
from collections import Counter
from functools import cache
from io import BytesIO, StringIO
from pathlib import Path

from google.protobuf.json_format import ParseDict
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from apps.core.errors import InvalidInput
from apps.streams.inbox import Arrivals
from apps.streams.readers.files import read_file
from apps.streams.readers.otlp import JSON, PROTOBUF, read_otlp
from tests.streams.readers.test_dialects import FILES

RECORDINGS = Path(__file__).parents[1] / "data/traces"
ODD_VALUES = [
    *(None, True, 0, -1, 1.5, 2**63, 10**30, 10**400, 1e308, -1e308, float("nan"), float("inf"), [], {}, [[]], [{}]),
    *("", " ", "\0", "\ud800", "٣", "²", "9" * 5_000, "1e999", "NaN", "[", '{"a":', "[null]", '{"role":[]}', [None]),
    *("0000-00-00", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "31/02/2026", "13/13/26 25:61"),
    *({"": None}, {"role": {}, "content": [1]}, {"type": []}, {"values": 1}, {"arrayValue": 1}, ["a", ["b"]]),
]
ODD_BYTES = [*(bytes([byte]) for byte in b'\0\xff\x80"\\,;\t\r\n[]{}:'), b"\xef\xbb\xbf", b"\xed\xa0\x80", b"\xff" * 9]
CHAT_TABLES = [
    [
        {"session_id": "s", "role": role, "content": "Hi", "date": "13/01/2026", "time": "10:00"}
        for role in ("user", "bot")
    ],
    [
        {
            "user_id": "u",
            "question": "Hi",
            "answer": "Yes",
            "timestamp": 1_772_359_300,
            "retrieved_learnings": [],
            "turn": 1,
        }
    ],
]


@cache
def documents():
    """Lists of rows, by what they are."""
    files = [each if isinstance(each, list) else [each] for each in FILES.values()] + CHAT_TABLES
    files += [[*map(json.loads, path.read_text().split("\n")[:3])] for path in sorted(RECORDINGS.glob("*/*.jsonl"))]
    requests = []
    for path in sorted(RECORDINGS.glob("*/otlp.json")):
        resource = json.loads(path.read_text())["resourceSpans"][0]
        scope = resource["scopeSpans"][0]
        requests.append([{"resourceSpans": [resource | {"scopeSpans": [scope | {"spans": scope["spans"][:2]}]}]}])
    return {"files": files + requests[:4], "requests": requests}


def fuzz_readers(examples, *, seeded):
    """Returns how many inputs were read and how many refused, by format."""
    outcomes = Counter()

    @settings(max_examples=examples, derandomize=seeded)
    @given(st.randoms(use_true_random=True))
    def survive(rng):
        form = rng.choice(["lines", "array", "csv", "gzip", JSON, PROTOBUF])
        data = _damaged(rng, form)
        try:
            is_request = form in (JSON, PROTOBUF)
            records = read_otlp(data, form) if is_request else read_file(BytesIO(data), now=1.8e9).records
            Arrivals(lambda record: True, records)
        except InvalidInput:
            outcomes[form, "refused"] += 1
        else:
            outcomes[form, "read"] += 1

    survive()
    return outcomes


def _damaged(rng, form):
    rows = json.loads(json.dumps(rng.choice(documents()["requests" if form in (JSON, PROTOBUF) else "files"])))
    if form == PROTOBUF:
        return _with_odd_bytes(rng, _as_protobuf(rows[0]))
    for _ in range(rng.randrange(5)):
        _change_a_value(rng, rows)
    text = _as_csv(rows) if form == "csv" else json.dumps(rows) if form == "array" else "\n".join(map(json.dumps, rows))
    data = text.encode(errors="replace")
    data = gzip.compress(data, 1, mtime=0) if form == "gzip" else data
    return _with_odd_bytes(rng, data) if rng.random() < 0.4 else data


def _change_a_value(rng, rows):
    places, parents = [], [rows]
    for parent in parents:
        for key in parent if isinstance(parent, dict) else range(len(parent)):
            places.append((parent, key))
            if isinstance(parent[key], dict | list):
                parents.append(parent[key])
    if places:
        (parent, key), (other, other_key) = rng.choices(places, k=2)
        if rng.random() < 0.1:
            del parent[key]
        else:
            parent[key] = json.loads(json.dumps(other[other_key] if rng.random() < 0.2 else rng.choice(ODD_VALUES)))


def _with_odd_bytes(rng, data):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at, elsewhere = rng.randint(0, len(data)), rng.randint(0, len(data))
        piece = rng.choice([rng.choice(ODD_BYTES), rng.randbytes(1), data[elsewhere : elsewhere + 20], b""])
        data[at : at + rng.choice([len(piece), len(piece), 0, 1, len(data)])] = piece
    return bytes(data)


def _as_csv(rows):
    rows = [row for row in rows if isinstance(row, dict)]
    writer = csv.DictWriter(text := StringIO(), list({key: None for row in rows for key in row}))
    writer.writeheader()
    for row in rows:
        writer.writerow({key: cell if isinstance(cell, str) else json.dumps(cell) for key, cell in row.items()})
    return text.getvalue()


def _as_protobuf(request):
    spans = request["resourceSpans"][0]["scopeSpans"][0]["spans"]
    for span in spans:
        for key in ("traceId", "spanId", "parentSpanId"):
            span.pop(key, None)
    message = ParseDict(request, TracesData(), ignore_unknown_fields=True)
    for number, span in enumerate(message.resource_spans[0].scope_spans[0].spans, 1):
        span.trace_id, span.span_id = b"t" * 16, number.to_bytes(8)
    return message.SerializeToString()
