import pytest

from apps.connections.models import Connection
from apps.conversations.models import Hold, Message, Session
from apps.core import leases
from apps.core.times import DAY, HOUR, MINUTE
from apps.imports import models
from apps.imports.reading.pages import read_next_page
from apps.streams.models import InboxRecord, Sample
from tests.sources import Source, add_turn, mapping, row, texts
from tests.standins.langsmith import LangSmithStandIn


@pytest.fixture
def source(api, braintrust, now):
    add_turn(braintrust, "first", now - MINUTE)
    return Source(api, braintrust.connection_body).activate(mapping())


def test_activation_needs_a_validated_mapping_and_happens_once(api, braintrust, now):
    add_turn(braintrust, "a", now - MINUTE)
    source = Source(api, braintrust.connection_body)
    source.call("PUT", f"{source.path}/mapping", {"expected_revision": 0, "definition": mapping()})
    body = {"revision": 1, "mapping_revision": 1, "operation_key": "k"}
    assert source.refusal("POST", f"{source.path}/activate", body) == (409, "mapping_not_validated")

    body["mapping_revision"] = source.validate(mapping())
    assert source.refusal("POST", f"{source.path}/activate", body | {"revision": 2}) == (409, "stale_revision")
    first = source.call("POST", f"{source.path}/activate", body)

    assert (first["state"], first["backfill"]["state"], first["backfill"]["message_limit"]) == (
        "active",
        "running",
        5000,
    )
    assert source.call("POST", f"{source.path}/activate", body) == first
    assert source.refusal("POST", f"{source.path}/activate", body | {"operation_key": "x"}) == (
        409,
        "already_activated",
    )


def test_the_history_draft_is_kept_until_activation(api, braintrust, now):
    source = Source(api, braintrust.connection_body)
    draft = {"history": True, "history_start": now - DAY, "history_end": now - HOUR}

    assert source.call("PUT", f"{source.path}/history-draft", {"revision": 1, **draft})["activation_draft"] == draft
    assert source.status()["activation_draft"] == draft
    backwards = {"revision": 1, "history_start": now, "history_end": now - DAY}
    assert source.refusal("PUT", f"{source.path}/history-draft", backwards) == (422, "invalid_history")


def test_history_includes_its_start_and_excludes_its_end(api, server, now):
    start, end = now - 2 * DAY, now - DAY
    for id, moment in {"before": start - 1, "start": start, "end": end, "recent": now - MINUTE}.items():
        add_turn(server, id, moment)

    Source(api, server.connection_body).activate(mapping(), history_start=start, history_end=end)

    assert texts() == ["Question start", "Answer start"]


def test_without_history_only_new_traffic_is_collected(api, polled, now, later):
    add_turn(polled, "old", now - MINUTE)
    source = Source(api, polled.connection_body).activate(mapping(), history=False)

    later(source, MINUTE)
    add_turn(polled, "new", now + 50)
    later(source, MINUTE)

    assert texts() == ["Question new", "Answer new"]
    assert source.status()["backfill"]["state"] == "none"


def test_polling_raises_no_revision(source, later):
    before = source.status()["revision"], source.call("GET", "")["connections"]

    later(source, 10 * MINUTE, steps=3)

    assert (source.status()["revision"], source.call("GET", "")["connections"]) == before


def test_resume_catches_up_on_what_came_during_a_pause(api, polled, now, later):
    add_turn(polled, "first", now - MINUTE)
    source = Source(api, polled.connection_body).activate(mapping())
    source.operate("pause")
    asked = len(polled.requests)
    later(source, DAY)
    add_turn(polled, "meanwhile", now + DAY - 5)
    later(source, 2 * DAY)
    assert len(polled.requests) == asked

    source.operate("resume")

    assert texts()[::2] == ["Question first", "Question meanwhile"]


def test_enable_starts_from_that_moment(api, polled, now, later):
    add_turn(polled, "first", now - MINUTE)
    source = Source(api, polled.connection_body).activate(mapping())
    source.operate("disable")
    later(source, 5 * MINUTE)
    add_turn(polled, "missed", now + 4 * MINUTE)

    source.operate("enable")
    later(source, MINUTE)
    add_turn(polled, "after", now + 6 * MINUTE - 5)
    later(source, 2 * DAY, steps=2)

    assert texts()[::2] == ["Question first", "Question after"]


@pytest.mark.parametrize("action", ["resume", "enable", "cancel_backfill"])
def test_an_operation_in_the_wrong_state_is_refused(source, action):
    body = {"revision": source.status()["revision"], "action": action}

    assert source.refusal("POST", f"{source.path}/operations", body) == (409, "wrong_state")


@pytest.mark.parametrize(
    ("method", "route", "body"),
    [
        ("POST", "operations", {"action": "pause"}),
        ("PUT", "backfill-limit", {"message_limit": None}),
        ("PUT", "traffic-filters", {"stream_revision": 1, "filters": []}),
        ("PUT", "active-mapping", {"mapping_revision": 1}),
        ("POST", "retry-preview", {"mapping_revision": 1, "record_ids": ["1"]}),
        ("POST", "retry-all", {}),
        ("POST", "reimport", {}),
    ],
)
def test_a_stale_lifecycle_revision_is_refused(source, method, route, body):
    before = source.status()

    assert source.refusal(method, f"{source.path}/{route}", {"revision": 1, **body}) == (409, "stale_revision")
    assert source.status() == before


def test_a_worker_that_lost_its_lease_stores_nothing(api, braintrust, now):
    add_turn(braintrust, "a", now - MINUTE)
    source = Source(api, braintrust.connection_body).activate(mapping(), work=False)
    stored = models.Source.objects.get()
    lease = leases.claim(models.Source.objects.all(), stored.pk)
    source.operate("pause")

    with pytest.raises(leases.LeaseLost):
        read_next_page(stored, lease)

    assert not InboxRecord.objects.exists()


def test_filters_leave_other_traffic_unstored_but_keep_a_turns_own_trace(api, server, now):
    add_turn(server, "a", now - 50, metadata={"tier": "gold"})
    server.add_span(
        id="t", trace_id="a", parent_id="a", name="lookup", type="tool", start=now - 50, end=now - 49, output="ok"
    )
    add_turn(server, "b", now - 40, metadata={"tier": "free"})
    gold = [{"path": "metadata.tier", "op": "eq", "values": ["gold"]}]

    source = Source(api, server.connection_body, filters=gold).activate(mapping())

    assert source.counts() == {"imported": 1}
    assert InboxRecord.objects.count() == 2
    assert [call["name"] for call in Message.objects.get(role="Agent").tool_calls] == ["lookup"]
    old_langfuse = server.provider == "langfuse" and server.old
    assert source.stream["filter_execution"] == ("after_download" if old_langfuse else "before_download")


def test_traces_are_looked_up_a_hundred_at_a_time(api, braintrust, now):
    for number in range(250):
        add_turn(braintrust, f"r{number}", now - 10 * MINUTE - number)
    turns = [{"path": "span_attributes.name", "op": "eq", "values": ["turn"]}]
    source = Source(api, braintrust.connection_body, filters=turns).activate(mapping(), work=False)
    braintrust.requests.clear()

    source.work()

    lookups = [request.json()["query"] for request in braintrust.requests if b"root_span_id" in request.body]
    assert sum(not query["cursor"] for query in lookups) == 3
    assert source.counts() == {"imported": 250}


def test_new_filters_apply_from_then_on(source, braintrust, now, later):
    only_gold = [{"path": "tags", "op": "in", "values": ["gold"]}]
    assert source.change("PUT", "traffic-filters", stream_revision=1, filters=only_gold)["stream_revision"] == 2

    add_turn(braintrust, "free", now + 10)
    add_turn(braintrust, "gold", now + 20, tags=["gold"])
    later(source, MINUTE)

    assert texts()[::2] == ["Question first", "Question gold"]
    assert source.call("GET", "")["streams"][0]["filter_execution"] == "after_download"


def test_an_activated_selection_cannot_be_edited(source, braintrust):
    body = {"revision": 2, "lifecycle_revision": 2, "external_project_id": braintrust.project_id}

    assert source.refusal("PUT", f"{source.connection_path}/stream", body) == (409, "already_activated")


def test_a_new_mapping_applies_only_once_it_is_active_and_only_from_then_on(source, braintrust, now, later):
    revision = source.validate(mapping(output="/input"))
    add_turn(braintrust, "second", now + 10)
    later(source, MINUTE)

    source.change("PUT", "active-mapping", mapping_revision=revision)
    add_turn(braintrust, "third", now + 70)
    braintrust.add_span(id="late", trace_id="first", parent_id="first", name="step", start=now + 70, end=now + 71)
    later(source, MINUTE)
    assert texts()[1::2] == ["Answer first", "Answer second", "Question third"]

    source.change("POST", "reimport")
    assert texts()[1::2] == ["Question first", "Question second", "Question third"]
    status = source.status()
    assert (status["replay"]["done"], status["replay"]["total"], status["counts"]["messages"]) == (4, 4, 6)
    assert Session.objects.get().hold == Hold.NONE


def test_a_refused_key_is_named_and_a_new_one_carries_on(source, braintrust, now, later):
    braintrust.api_key = "the-new-key"
    add_turn(braintrust, "second", now + 10)
    later(source, MINUTE)
    assert source.status()["provider_read"]["code"] == "provider_key_refused"

    path = f"{source.connection_path}/credentials"
    assert source.refusal("PUT", path, {"revision": 2, "api_key": "wrong"}) == (422, "provider_key_refused")
    rotated = source.call("PUT", path, {"revision": 2, "api_key": "the-new-key"})
    source.work()

    assert (rotated["revision"], rotated["credential_version"]) == (3, 2)
    assert source.status()["provider_read"]["code"] is None
    assert len(texts()) == 4


def test_a_new_key_must_reach_the_chosen_project(source, braintrust):
    braintrust.projects = {"another": "Another"}
    body = {"revision": 2, "api_key": braintrust.api_key}

    assert source.refusal("PUT", f"{source.connection_path}/credentials", body) == (422, "provider_project_not_found")


def test_deleting_keeps_the_conversations_and_reconnecting_duplicates_nothing(api, source, braintrust):
    assert source.refusal("DELETE", source.connection_path, {"revision": 2}) == (409, "lifecycle_revision_required")
    assert source.refusal("DELETE", source.connection_path, {"revision": 2, "lifecycle_revision": 1})[0] == 409

    source.call("DELETE", source.connection_path, {"revision": 2, "lifecycle_revision": 2})
    assert not (Connection.objects.exists() or InboxRecord.objects.exists() or Sample.objects.exists())

    again = Source(api, braintrust.connection_body).activate(mapping(session="/metadata/user_id"))
    assert again.counts() == {"replayed": 1}
    assert Message.objects.count() == 2


def test_an_export_of_the_same_traces_duplicates_nothing(api, source):
    files = Source(api)
    files.upload([row("first"), row("other", session="s2")])

    assert files.activate(mapping()).counts() == {"replayed": 1, "imported": 1}


def test_sweeps_do_not_read_the_time_before_collection_began(api, allow, now, later):
    with LangSmithStandIn() as server:
        add_turn(server, "old", now - 20 * HOUR)
        source = Source(api, allow(server).connection_body).activate(mapping(), history=False)
        route, replies = server.route, []
        server.route = lambda request: replies.append(route(request)) or replies[-1]

        later(source, 6 * HOUR, steps=2)

    assert replies and not any("Question old" in str(reply.body) for reply in replies)
