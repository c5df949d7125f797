"""Whatever value stands in a field, the answer is a result or a refusal."""

import json

from apps.core.times import DAY, to_iso
from apps.evaluation.sessions.filters import SessionFilters
from tests.evaluation.data import MONDAY, outcomes, rule

WEEK = {"from_ts": MONDAY, "to_ts": MONDAY + 7 * DAY}
TIMES = {"start_time": to_iso(MONDAY), "end_time": to_iso(MONDAY + DAY), "limit": 5}
WHO = {"session_id": "s-0", "user_id": "u", "agent_version": "v"}
ITEM = {"content": "Hi", "created_at": MONDAY, "tools_used": [{"tool_name": "t", "tool_data": {}, "status": "ok"}]}
RESULT = {**WHO, "is_success": False, "created_at": MONDAY, "failure_type": "x", "user_turns_to_resolution": 1}
BODIES = {
    "get_evaluation_overview": {**WEEK, "bucket": "day", "source_sets": [{"label": "a", "sources": [""]}]},
    "get_agent_success_evaluation_results": {**TIMES, "agent_version": "v"},
    "get_retrieved_learning_evaluation_results": {**TIMES, **WHO},
    "evaluations/regenerate": WEEK,
    "evaluations/grade_on_demand": WHO,
    "evaluations/results": {"results": [RESULT]},
    "publish_interaction": {**WHO, "source": "", "interaction_data_list": [ITEM]},
    "update_config": {
        "agent_success_config": {"success_definition_prompt": "Done.", "sampling_rate": 1},
        "tool_can_use": [{"tool_name": "t", "tool_description": "d"}],
        "holdout_sources": ["h"],
        "eval_concurrency_limit": 1,
    },
}
QUERIES = {
    "evaluations/rules": WEEK,
    "evaluations/estimate": {"of": "regenerate", **WEEK},
    "evaluations/shadow_comparisons/recent": {"limit": 1},
}
DATES = ["0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-12:00"]
VALUES = [None, True, -1, 0, 2**63 - 1, 10**30, 1e308, "", "a\0\ud800", [[]], {"a": {}}, *DATES]
TEXTS = ["-1", "0", str(2**63 - 1), "9" * 30, "nan", "a\0", "0001-01-01", "9999-12-31"]


def spoilt(value):
    """The value with each place in it, in turn, replaced by each of `VALUES`."""
    yield from VALUES
    if isinstance(value, dict):
        yield from (value | {key: other} for key in value for other in spoilt(value[key]))
    elif isinstance(value, list):
        yield from ([other] for other in spoilt(value[0]))


def test_no_value_in_a_body_or_query_is_a_server_error(project, api):
    outcomes(project, "s", 1, 1, learnings=(rule("a"),))
    api.raise_request_exception = False
    queries = QUERIES | {"sessions": dict.fromkeys([*SessionFilters().fields, "limit", "cursor"], "")}

    statuses = {
        (route, text): api.post(f"/api/{route}", text, content_type="application/json").status_code
        for route, body in BODIES.items()
        for text in map(json.dumps, spoilt(body))
    } | {
        (route, name, text): api.get(f"/api/{route}", query | {name: text}).status_code
        for route, query in queries.items()
        for name in query
        for text in TEXTS
    }

    assert [request for request, status in statuses.items() if status >= 500] == []
    assert {request[0] for request, status in statuses.items() if status == 200} == BODIES.keys() | queries.keys()
