"""Every kind of call to a model, as the model's server sees it."""

import json
import time

import pytest

from apps.core.background import run_due_work
from apps.core.times import HOUR
from apps.evaluation.configuration import update_settings
from apps.evaluation.judges.asking import Bench
from apps.evaluation.judging.trial import try_rubric
from apps.insights.themes import grouping
from apps.llm.models import Usage
from tests.evaluation.answers import FAILURE, agreeable
from tests.evaluation.data import rule, store, turn
from tests.privacy.support import SETTINGS
from tests.sources import Source, row

VALUES = ("ana@example.com", "4111 1111 1111 1111", "+44 20 7946 0958")
TEXT = ", ".join(VALUES)


@pytest.mark.parametrize("turned_off", [False, True])
def test_no_call_shows_a_private_value_unless_masking_is_turned_off(api, project, model, monkeypatch, turned_off):
    if turned_off:
        api.patch(SETTINGS, {"masking": False})
    monkeypatch.setattr(grouping, "MIN_FAILURES", 1)
    update_settings(project.pk, tagging_definition="rude")
    model.answer = lambda call: FAILURE | {"failure_reason": TEXT} if "is_success" in call.fields else agreeable(call)
    tool = {"name": "find", "arguments": json.dumps({"who": TEXT}), "result": TEXT, "error": ""}
    reply = {"learnings": (rule("r", text=TEXT),), "shadow": f"Or {TEXT}", "tool_calls": (tool,)}
    session = store(project, turn("s", time.time() - HOUR, TEXT, TEXT, **reply))
    source = Source(api)
    source.upload([row("a", input=TEXT)])
    choice = {"sample_id": source.sample()["id"], "expected_revision": 0}
    choice["sample_digest"] = source.call("POST", f"{source.path}/preview", choice)["sample_digest"]

    run_due_work()
    grouping.start_over(project.pk)
    run_due_work()
    try_rubric(Bench.of(project.pk))
    source.send("POST", f"{source.path}/mapping/suggest", choice | {"consent": True})

    purposes = {"session", "relevance", "impact", "shadow", "tags", "themes", "test", "suggest"}
    assert set(Usage.objects.values_list("purpose", flat=True)) == purposes
    for call in model.calls:
        assert [value in json.dumps(call.body) for value in VALUES] == [turned_off] * 3, call.user
    assert {message.content for message in session.messages.all()} == {TEXT}
