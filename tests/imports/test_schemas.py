"""Every field, default and limit of the published data-source schemas, against the API.

A body is validated before its stream is looked up, so a valid one sent to a missing stream is answered 404.
"""

import copy
import json
import re
from dataclasses import dataclass

import pytest

from apps.connections.serializers import ConnectionInput, RevisionInput, RotationInput
from apps.core.serializers import validated
from apps.imports import serializers as imports
from apps.mappings import serializers as mappings
from apps.mappings.suggest.api import SuggestInput
from apps.streams.serializers import SampleInput, StreamInput
from tests.sources import BASE, POINTERS, Source, add_turn, mapping

MISSING = "/streams/999999"
DIGEST = "0" * 64
FILTER = {"path": "tags", "op": "in", "values": ["a"]}
PREDICATE = {"path": "/a", "op": "in", "values": ["a"]}
RELATED = {"when": [PREDICATE], "correlations": [{"current_path": "/a", "related_path": "/b"}]}
RULE = {
    "when": [PREDICATE],
    "related_sources": {"other": RELATED},
    "fields": {name: {"path": path} for name, path in POINTERS.items()},
}
DEFINITION = {"version": 2, "rules": [RULE]}
ONE = {"revision": 1}
PREVIEW = {"sample_id": "1", "expected_revision": 1}
WINDOW = {"start": "2026-01-01T00:00:00Z", "end": "2026-01-02T00:00:00Z"}

REQUESTS = {
    "ConnectionInput": ("POST /connections", ConnectionInput, {"api_key": "k", "name": "n"}),
    "RotationInput": ("PUT /connections/999999/credentials", RotationInput, {"api_key": "k", **ONE}),
    "RevisionInput": ("DELETE /connections/999999", RevisionInput, ONE),
    "StreamInput": (
        "PUT /connections/999999/stream",
        StreamInput,
        {"external_project_id": "p", "filters": [FILTER], **ONE},
    ),
    "SampleInput": (f"POST {MISSING}/samples", SampleInput, {"sample_window": WINDOW, **ONE}),
    "InitializeMappingInput": (f"POST {MISSING}/mapping/initialize", mappings.InitializeMappingInput, PREVIEW),
    "MappingWrite": (
        f"PUT {MISSING}/mapping",
        mappings.MappingWrite,
        {"expected_revision": 0, "definition": DEFINITION},
    ),
    "MappingUpgradeInput": (f"POST {MISSING}/mapping/upgrade", mappings.MappingUpgradeInput, {"expected_revision": 1}),
    "PreviewInput": (f"POST {MISSING}/preview", mappings.PreviewInput, PREVIEW),
    "ValidateInput": (f"POST {MISSING}/mapping/validate", mappings.ValidateInput, {**PREVIEW, "sample_digest": DIGEST}),
    "SuggestInput": (f"POST {MISSING}/mapping/suggest", SuggestInput, {**PREVIEW, "sample_digest": DIGEST}),
    "ActivateInput": (
        f"POST {MISSING}/activate",
        imports.ActivateInput,
        {"mapping_revision": 1, "operation_key": "k", **ONE},
    ),
    "HistoryDraftInput": (f"PUT {MISSING}/history-draft", imports.HistoryDraftInput, ONE),
    "OperationInput": (f"POST {MISSING}/operations", imports.OperationInput, {"action": "pause", **ONE}),
    "ExtendBackfillInput": (f"PUT {MISSING}/backfill-limit", imports.ExtendBackfillInput, {"message_limit": 1, **ONE}),
    "TrafficFiltersInput": (
        f"PUT {MISSING}/traffic-filters",
        imports.TrafficFiltersInput,
        {"stream_revision": 1, "filters": [FILTER], **ONE},
    ),
    "MappingActivationInput": (
        f"PUT {MISSING}/active-mapping",
        imports.MappingActivationInput,
        {"mapping_revision": 1, **ONE},
    ),
    "RetryInput": (f"POST {MISSING}/retry", imports.RetryInput, {"mapping_revision": 1, "record_ids": ["1"], **ONE}),
}
IN_RULE = ("definition", "rules", 0)
NESTED = {
    "TrafficFilter": ("StreamInput", ("filters", 0)),
    "SampleWindow": ("SampleInput", ("sample_window",)),
    "MappingDefinition": ("MappingWrite", ("definition",)),
    "MappingRule": ("MappingWrite", IN_RULE),
    "FieldRule": ("MappingWrite", (*IN_RULE, "fields", "source")),
    "Predicate": ("MappingWrite", (*IN_RULE, "when", 0)),
    "RelatedSource": ("MappingWrite", (*IN_RULE, "related_sources", "other")),
    "Correlation": ("MappingWrite", (*IN_RULE, "related_sources", "other", "correlations", 0)),
}
# What a value needs beside it, or where it has to stand, to satisfy the rules that span fields.
OMITTED = object()
PLACES = {
    ("FieldRule", "transform", "json"): "references",
    ("FieldRule", "transform", "text_blocks"): "output",
    ("FieldRule", "transform", "first_text_block"): "output",
}


def companions(schema, name, value):
    if name == "op":
        return {"values": [] if value == "exists" else ["a"]}
    if name == "values" and value in (OMITTED, []):
        return {"op": "exists"}
    if name == "turn_layout" and value not in ("span", OMITTED):
        return {"messages_path": "/m", "history_unbranched": True, "related_sources": {}}
    if (schema, name) == ("MappingDefinition", "version"):
        return {"rules": [{}]}
    return {}


@dataclass
class Field:
    name: str
    types: list[str]
    required: bool
    default: str
    constraints: str

    def limit(self, label):
        found = re.search(rf"{label}: (\d+)", self.constraints)
        return int(found[1]) if found else None

    @property
    def choices(self):
        return [json.loads(one) for one in self.types[0].split(" / ")] if re.match(r'["\d]', self.types[0]) else None

    @property
    def stated_default(self):
        return json.loads(self.default.strip("`")) if self.default.startswith("`") else OMITTED


@pytest.fixture
def schemas(shared):
    text = (shared / "contract/data-source-schemas.txt").read_text()
    tables = re.findall(r"^(\w+)\n\nField\tType\tRequired.*\n((?:`.*\n?)+)", text, re.MULTILINE)
    rows = {name: [line.split("\t") for line in table.splitlines()] for name, table in tables}
    return {
        name: [Field(a.strip("`"), b.strip("`").split(" or "), c == "Yes", d, e) for a, b, c, d, e in table]
        for name, table in rows.items()
    }


def examples(field, current):
    """Pairs of a value and whether the schema allows it."""
    kind = field.types[0]
    yield OMITTED, not field.required
    yield None, "null" in field.types
    if field.choices:
        yield from ((choice, True) for choice in field.choices)
        yield from (("other", False), (True, False), (99, False), ([], False))
    elif kind == "string":
        yield from ((5, False), (True, False), (["a"], False))
        pattern = re.search(r"pattern: `(.*?)`", field.constraints)
        stem = "metadata." if "metadata" in field.constraints else "/" if pattern else ""
        if longest := field.limit("max length"):
            filler = "a" if pattern else "é"
            yield from ((stem.ljust(longest, filler), True), (stem.ljust(longest + 1, filler), False))
        if pattern or "date-time" in field.constraints:
            yield from (("not it", False), ("", bool(pattern and re.match(pattern[1].replace("\\|", "|"), ""))))
        else:
            yield "", not field.limit("min length")
    elif kind == "integer":
        yield from (("1", False), (1.5, False), (True, False))
        least = field.limit("minimum") if field.limit("greater than") is None else field.limit("greater than") + 1
        yield from ((least, True), (least - 1, False))
        if most := field.limit("maximum"):
            yield from ((most, True), (most + 1, False))
    elif kind == "number":
        yield from ((1, True), (1.5, True), ("1", False), (True, False))
    elif kind == "boolean":
        yield from ((True, True), (False, True), ("true", False), (1, False))
    elif kind.startswith("array"):
        yield from (("a", False), ({}, False), ([5], False), ([], not field.limit("min items")))
        most = field.limit("max items")
        named = field.name == "rules"
        items = [{**current[0], "name": f"rule {number}"} if named else current[0] for number in range(most + 1)]
        yield from ((items[:most], True), (items, False))
    else:
        yield from (("a", False), ([], False))
        if most := field.limit("max keys"):
            item = RELATED if field.name == "related_sources" else "User"
            yield from (({f"k{number}": item for number in range(count)}, count == most) for count in (most, most + 1))


def with_value(schema, name, value):
    """A valid request, with one field of `schema` changed; and the way from the body to that field's object."""
    request, path = NESTED.get(schema, (schema, ()))
    if isinstance(value, str) and (place := PLACES.get((schema, name, value))):
        path = (*path[:-1], place)
    body = json.loads(json.dumps(REQUESTS[request][2]))
    target = descend(body, path)
    target.update(companions(schema, name, value))
    if value is OMITTED:
        target.pop(name, None)
    else:
        target[name] = copy.deepcopy(value)
    return request, body, path


def descend(value, path):
    for step in path:
        value = value[step]
    return value


def test_every_request_field_is_accepted_and_refused_as_its_schema_says(api, schemas, braintrust):
    def errors(request, body):
        method, path = REQUESTS[request][0].split()
        address = {"base_url": braintrust.url} if request == "ConnectionInput" else {}
        response = api.generic(method, BASE + path, json.dumps(body | address), "application/json")
        assert response.status_code < 500 or response.status_code == 502
        return response.json().get("detail", {}).get("errors")

    assert {name for name in schemas if name.endswith(("Input", "Write"))} == REQUESTS.keys()
    wrong, tried = [], 0
    for schema in [*REQUESTS, *NESTED]:
        request, body, path = with_value(schema, "surprise", 1)
        assert errors(request, body).keys() == {".".join(map(str, (*path, "surprise")))}
        for field in schemas[schema]:
            current = descend(REQUESTS[request][2], path).get(field.name)
            for value, allowed in examples(field, current):
                found, tried = errors(*with_value(schema, field.name, value)[:2]), tried + 1
                where = ".".join(map(str, (*path, field.name)))
                if found if allowed else not any(key.startswith(where) for key in found or ()):
                    wrong.append((schema, field.name, str(value)[:40], found))

    assert not wrong
    assert tried > 700


def test_every_default_is_the_one_that_its_schema_states(schemas):
    checked = 0
    for schema in [*REQUESTS, *NESTED]:
        for field in schemas[schema]:
            if field.stated_default is not OMITTED:
                request, body, path = with_value(schema, field.name, OMITTED)
                value = descend(validated(REQUESTS[request][1], body), path)[field.name]
                assert (schema, field.name, value) == (schema, field.name, field.stated_default)
                checked += 1

    [rule] = validated(mappings.MappingWrite, {"expected_revision": 0, "definition": {}})["definition"]["rules"]
    assert {name: rule["fields"][name]["path"] for name in POINTERS} == POINTERS
    assert rule["role_map"] == {"user": "User", "User": "User", "assistant": "Agent", "Agent": "Agent"}
    assert checked > 55


def test_every_answer_has_the_fields_and_types_of_its_schema(api, schemas, braintrust, now):
    plain = {"string": str, "integer": int, "number": (int, float), "boolean": bool, "object": dict}
    seen = set()

    def check(kind, value):
        if kind in schemas:
            seen.add(kind)
            for field in schemas[kind]:
                if value[field.name] is None:
                    assert "null" in field.types, (kind, field.name)
                else:
                    check(field.types[0], value[field.name])
        elif kind.startswith(("array of ", "object of ")):
            assert isinstance(value, list if kind.startswith("array") else dict)
            for item in value if isinstance(value, list) else value.values():
                check(kind.partition(" of ")[2], item)
        elif kind in plain:
            assert isinstance(value, plain[kind]), (kind, value)
        else:
            assert json.dumps(value) in kind.split(" / ")

    add_turn(braintrust, "a", now - 60, tags=["a"], user="s1")
    add_turn(braintrust, "b", now - 50, tags=["a"], user="s1", output=None)
    source = Source(api, braintrust.connection_body, filters=[FILTER])
    sample = source.sample()
    definition = mapping(version=2, rule={"related_sources": {"other": RELATED}})

    check("Discovery", source.call("GET", f"{source.connection_path}/projects"))
    check("Sample", sample)
    check(
        "MappingDocument",
        source.call("PUT", f"{source.path}/mapping", {"expected_revision": 0, "definition": definition}),
    )
    check(
        "PreviewResult",
        source.call("POST", f"{source.path}/preview", {"expected_revision": 1, "sample_id": sample["id"]}),
    )
    inspection = source.call("GET", "")
    check("Inspection", inspection)

    assert seen | REQUESTS.keys() == schemas.keys()
    for field in schemas["Inspection"]:
        assert field.stated_default is OMITTED or inspection[field.name] == field.stated_default
