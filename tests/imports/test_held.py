import pytest
from django.urls import reverse

from apps.conversations.models import Hold, Message, Session
from tests.sources import Source, mapping, row, texts

REPAIRED = mapping(output={"path": "/output", "fallback": "/metadata/reply"})


def stray(id, second):
    return row(id, second, output=None, metadata={"user_id": "u1", "session_id": "s1", "reply": f"Reply {id}"})


@pytest.fixture
def source(api):
    source = Source(api)
    source.upload([row("a"), stray("b", 1), stray("c", 2), row("d", 3, metadata={"session_id": "s1"})])
    return source.activate(mapping())


def test_held_records_are_paged_and_show_their_evidence(source):
    first = source.call("GET", f"{source.path}/held?limit=2")
    rest = source.call("GET", f"{source.path}/held?limit=2&cursor={first['next_cursor']}")

    assert [one["record_id"] for one in first["records"] + rest["records"]] == ["b", "c", "d"]
    assert rest["next_cursor"] is None
    record = source.call("GET", f"{source.path}/held/{first['records'][0]['id']}")
    assert record["evidence"]["metadata"]["reply"] == "Reply b"


def test_a_retry_does_what_its_preview_showed(source):
    ids = [one["id"] for one in source.held()]
    selection = {"mapping_revision": source.validate(REPAIRED), "record_ids": [ids[0], ids[2]]}

    preview = source.change("POST", "retry-preview", **selection)
    assert [one["disposition"] for one in preview["records"]] == ["ready", "held"]
    assert source.counts() == {"imported": 1, "held": 3}

    done = source.change("POST", "retry", **selection, preview_digest=preview["preview_digest"])
    assert [one["state"] for one in done["records"]] == ["imported", "held"]
    assert texts() == ["Question a", "Answer a", "Question b", "Reply b"]
    assert source.status()["counts"]["messages"] == 4


def test_a_retry_is_refused_without_the_digest_of_that_very_selection(source):
    ids = [one["id"] for one in source.held()]
    body = {"revision": 2, "mapping_revision": source.validate(REPAIRED), "record_ids": ids[:1]}
    digest = source.call("POST", f"{source.path}/retry-preview", body)["preview_digest"]
    retry = f"{source.path}/retry"

    assert source.refusal("POST", retry, body) == (422, "preview_required")
    assert source.refusal("POST", retry, body | {"preview_digest": digest, "record_ids": ids}) == (409, "stale_preview")
    assert source.refusal("POST", retry, body | {"preview_digest": digest, "append_late": True}) == (
        409,
        "stale_preview",
    )
    assert source.refusal("POST", retry, body | {"preview_digest": digest, "record_ids": ["x"]}) == (
        404,
        "record_not_held",
    )
    assert source.counts() == {"imported": 1, "held": 3}


def test_retry_all_can_be_limited_to_one_reason(source):
    source.change("PUT", "active-mapping", mapping_revision=source.validate(REPAIRED))
    assert source.counts() == {"imported": 1, "held": 3}

    source.change("POST", "retry-all", reason=source.held()[0]["errors"][0])

    assert source.counts() == {"imported": 3, "held": 1}
    assert source.status()["replay"]["total"] == source.status()["replay"]["done"] == 2


def test_a_reimport_withdraws_the_turns_that_the_new_mapping_excludes(api):
    source = Source(api)
    source.upload([row("a", tags=["real"]), row("b", 1, session="test")])
    source.activate(mapping())
    only_real = mapping(rule={"when": [{"path": "/tags", "values": ["real"]}]})

    source.change("PUT", "active-mapping", mapping_revision=source.validate(only_real))
    source.change("POST", "reimport")

    assert source.counts() == {"imported": 1, "excluded": 1}
    assert Message.objects.count() == source.status()["counts"]["messages"] == 2


def test_a_late_event_is_held_until_it_is_appended_on_purpose(api):
    def event(sequence, role):
        metadata = {"message_sequence": sequence, "message": {"role": role, "content": f"m{sequence}"}}
        return row(f"e{sequence}", sequence, metadata={"user_id": "u1", "session_id": "s1", **metadata})

    source = Source(api)
    source.upload([event(1, "user"), event(2, "assistant"), event(4, "assistant")])
    source.activate(
        mapping(rule={"turn_layout": "message_event", "history_unbranched": True, "event_settle_seconds": 0})
    )
    source.upload([event(3, "user")])
    source.work()
    assert [one["errors"] for one in source.held()] == [["late_message"]]

    source.change("POST", "retry-all")
    assert source.counts() == {"imported": 3, "held": 1}
    source.change("POST", "retry-all", append_late=True)
    assert sorted(texts()) == ["m1", "m2", "m3", "m4"]


def test_a_retry_on_a_paused_source_leaves_no_session_waiting(source):
    selection = {"mapping_revision": source.validate(REPAIRED), "record_ids": [source.held()[0]["id"]]}
    source.operate("pause")

    digest = source.change("POST", "retry-preview", **selection)["preview_digest"]
    source.change("POST", "retry", **selection, preview_digest=digest)

    assert Session.objects.values_list("message_count", "hold").get() == (4, Hold.NONE)


def test_the_editor_keeps_its_sample_until_another_record_is_held(source, portal, project):
    def sample_shown(reason=""):
        address = reverse("mapping-editor", args=[project.slug, source.stream["id"]])
        return portal.get(address, {"reason": reason}).context["sample"].pk

    first = sample_shown()
    assert sample_shown() == sample_shown("missing_output") == first

    source.upload([stray("e", 4)])
    source.work()
    assert sample_shown() != first
