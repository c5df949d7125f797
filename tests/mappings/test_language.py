import json

import pytest
from rest_framework.exceptions import ValidationError

from apps.core.serializers import flatten_errors
from apps.mappings.language import expand_definition
from tests.mappings.engine.helpers import rule, where

CALL = {"call": {"when": [where("/span_attributes/type", "llm")]}}
HISTORY = {"turn_layout": "history_ids", "messages_path": "/input", "history_unbranched": True}


def errors_of(data):
    with pytest.raises(ValidationError) as raised:
        expand_definition(data)
    return flatten_errors(raised.value.detail)


def test_an_empty_definition_is_one_rule_with_every_default():
    definition = expand_definition({})
    (only,) = definition.pop("rules")
    fields = only.pop("fields")

    assert definition == {"version": 1, "unmatched": "held", "evaluation_only": False}
    assert len(fields) == 9
    assert fields["references"] == {
        "scope": "current",
        "path": "/metadata/reflexio/retrieved_learnings",
        "fallback": "",
        "transform": "none",
        "constant": "",
    }
    assert only == {
        "name": "Response",
        "when": [],
        "related_sources": {},
        "layout": "standard",
        "authority": "unresolved",
        "kindField": "/kind",
        "idField": "/learning_id",
        "reference_response_id_path": "",
        "reference_kind": "",
        "turn_layout": "span",
        "messages_path": "",
        "message_content_path": "/content",
        "message_role_path": "/role",
        "message_references_path": "/retrieved_learnings",
        "role_map": {"user": "User", "User": "User", "assistant": "Agent", "Agent": "Agent"},
        "allow_user_only": False,
        "message_id_path": "/id",
        "history_branch_path": "",
        "history_unbranched": False,
        "event_sequence_path": "/metadata/message_sequence",
        "event_message_path": "/metadata/message",
        "event_settle_seconds": 15,
    }


def test_an_expanded_definition_is_plain_json_that_expands_to_itself():
    definition = expand_definition({"version": 2, "rules": [rule({"shadow": {"path": "/s"}}, related_sources=CALL)]})

    assert expand_definition(json.loads(json.dumps(definition))) == definition


def test_changing_one_definition_leaves_the_defaults_alone():
    first = expand_definition({})
    first["rules"][0]["role_map"]["bot"] = "Agent"
    first["rules"][0]["fields"]["user"]["path"] = "/x"

    second = expand_definition({})["rules"][0]
    assert "bot" not in second["role_map"]
    assert second["fields"]["user"]["path"] == "/metadata/user_id"


@pytest.mark.parametrize(
    ("version", "bad_rule", "place"),
    [
        (1, {"colour": "red"}, "colour"),
        (1, {"name": ""}, "name"),
        (1, {"name": None}, "name"),
        (1, {"event_settle_seconds": 301}, "event_settle_seconds"),
        (1, {"allow_user_only": "yes"}, "allow_user_only"),
        (1, {"role_map": {"bot": "Robot"}}, "role_map.bot"),
        (1, rule({"mood": {}}), "fields.mood"),
        (1, {"fields": {k: v for k, v in rule()["fields"].items() if k != "source"}}, "fields.source"),
        (1, rule({"user": {"path": "metadata.user"}}), "fields.user.path"),
        (1, rule({"user": {"path": "/" + "x" * 512}}), "fields.user.path"),
        (1, rule({"user": {"constant": "ana"}}), "fields.user.constant"),
        (3, rule({"user": {"transform": "json"}}), "fields.user.transform"),
        (3, rule({"references": {"transform": "text_blocks"}}), "fields.references.transform"),
        (2, rule({"input": {"transform": "json"}}), "fields.input.transform"),
        (2, rule({"input": {"transform": "last_user_message"}}), "fields.input.transform"),
        (2, rule({"user": {"scope": "trace"}}), "fields.user.scope"),
        (2, rule({"user": {"scope": "related.call"}}), "fields.user.scope"),
        (1, {"when": [{"path": "/a"}]}, "when.0.values"),
        (1, {"when": [{"path": "/a", "op": "in"}]}, "when.0.values"),
        (1, {"when": [{"path": "/a", "op": "exists", "values": ["x"]}]}, "when.0.values"),
        (1, {"when": [where("/a")] * 11}, "when"),
        (1, {"related_sources": CALL}, "related_sources"),
        (2, {"related_sources": CALL, **HISTORY}, "related_sources"),
        (2, {"related_sources": {"Call": CALL["call"]}}, "related_sources"),
        (2, {"related_sources": {"call": {"when": [where("/a", scope="root")]}}}, "related_sources.call.when"),
        (1, {"turn_layout": "turn_array"}, "messages_path"),
        (1, HISTORY | {"history_unbranched": False}, "history_branch_path"),
        (1, {"turn_layout": "message_event"}, "history_branch_path"),
        (1, HISTORY | {"role_map": {"Tool": "Agent"}}, "role_map"),
    ],
)
def test_a_fault_is_reported_at_its_place(version, bad_rule, place):
    assert list(errors_of({"version": version, "rules": [{}, bad_rule]})) == [f"rules.1.{place}"]


@pytest.mark.parametrize("data", [{"version": 4}, {"version": "1"}, {"rules": []}, {"rules": [{}] * 11}])
def test_the_definition_has_limits_of_its_own(data):
    assert list(errors_of(data)) == list(data)


@pytest.mark.parametrize(
    "good_rule",
    [
        {"fields": {name: {} for name in rule()["fields"]}},
        rule({"shadow": {"path": "/shadow", "transform": "text_blocks"}}),
        rule({"source": {"constant": "web"}, "references": {"path": "/r", "transform": "json"}}),
        {"turn_layout": "turn_array", "messages_path": "/m", "role_map": {"tool": "Agent"}},
        {"when": [{"path": "/", "values": [""]}]},
    ],
)
def test_version_1_accepts(good_rule):
    assert len(expand_definition({"rules": [good_rule, good_rule]})["rules"]) == 2
