import time

import pytest

from apps.core.times import DAY
from apps.mappings.language import expand_definition
from apps.portal.editor.differences import merge
from apps.streams.models import Sample
from tests.portal.editor_driver import Editor
from tests.sources import Source, add_turn, mapping, row, texts
from tests.standins.braintrust import BraintrustStandIn

USER, FALLBACK, SESSION = (f"rules.0.fields.{key}" for key in ("user.path", "user.fallback", "session.path"))


@pytest.fixture
def draft(api):
    source = Source(api)
    source.upload([row("a"), row("b", 1, metadata={"uid": "u2", "session_id": "s2"})])
    source.validate(mapping())
    return source


@pytest.fixture
def running(draft):
    return draft.activate(mapping())


def saved(source):
    return source.call("GET", f"{source.path}/mapping")


def test_saving_a_draft_validates_it_and_returns_to_its_setup(portal, draft):
    editor = Editor(portal, draft).type({FALLBACK: "/metadata/uid"}).press("save:validate")

    assert editor.redirect == f"/p/support/sources/{draft.stream['id']}"
    document = saved(draft)
    assert (document["revision"], document["validated_revision"]) == (2, 2)
    assert document["definition"]["rules"][0]["fields"]["user"]["fallback"] == "/metadata/uid"
    assert editor.press("save:validate").redirect
    assert saved(draft)["revision"] == 2


def test_a_mapping_that_makes_no_turn_is_kept_but_not_used(portal, running):
    editor = Editor(portal, running).type({USER: "/nothing"}).press("save:retry")

    assert "Saved as revision 3, but not put to use. No record" in editor.text("notice")
    assert "The source uses revision 2" in editor.text("bar")
    assert editor.type({USER: "/metadata/uid"}).press("save:use").redirect
    assert running.status()["mapping_revision"] == 4


@pytest.mark.parametrize(
    ("way", "counts", "first_reply"),
    [
        ("use", {"imported": 1, "held": 1}, "Answer a"),
        ("retry", {"imported": 2}, "Answer a"),
        ("reimport", {"imported": 2}, "a"),
    ],
)
def test_the_three_ways_to_save_a_running_source(portal, running, way, counts, first_reply):
    Editor(portal, running).type({FALLBACK: "/metadata/uid", "rules.0.fields.output.path": "/id"}).press(f"save:{way}")
    running.work()

    assert (running.status()["mapping_revision"], running.counts(), texts()[1]) == (3, counts, first_reply)


def test_a_source_paused_meanwhile_keeps_its_mapping_when_the_retry_is_refused(portal, running):
    editor = Editor(portal, running).type({FALLBACK: "/metadata/uid"})
    running.operate("pause")

    assert "The source is paused" in editor.press("save:retry").text("notice")
    assert running.status()["mapping_revision"] == 2


def test_a_reason_opens_on_the_records_really_held_for_it(portal, api):
    source = Source(api)
    others = [
        row(f"n{n}", n, metadata={"user_id": "u"} if n % 2 else {"user_id": "u", "session_id": "s"}) for n in range(200)
    ]
    source.upload([*others[:77], row("rare", output=None), *others[77:]])
    source.activate(mapping())

    editor = Editor(portal, source, reason="missing_output")

    assert "No agent's reply: 1 of 1" in editor.text("bar")
    assert "Question rare" in editor.text("record")
    assert "Ready" in editor.type({"rules.0.allow_user_only": "1"}).text("result")
    assert "The source is holding this record" in editor.text("result")


def test_a_conflicting_save_merges_and_shows_what_the_other_changed(portal, draft):
    mine, theirs = Editor(portal, draft), Editor(portal, draft)
    theirs.type({"rules.0.name": "Theirs", SESSION: "/root_span_id", "rules.0.fields.source.path": "/t"})
    theirs.press("save:validate")

    mine.type({FALLBACK: "/metadata/uid", "rules.0.fields.source.path": "/m"}).press("save:validate")

    assert (mine.redirect, saved(draft)["revision"]) == (None, 2)
    what_changed, overlap = mine.text("notice").split("You both changed these")
    assert "Session id Was: /metadata/session_id Now: /root_span_id" in what_changed
    assert overlap.endswith("› Source Was: /t Now: /m")

    assert mine.press("save:validate").redirect
    rule = saved(draft)["definition"]["rules"][0]
    assert (rule["name"], rule["fields"]["session"]["path"]) == ("Theirs", "/root_span_id")
    assert (rule["fields"]["user"]["fallback"], rule["fields"]["source"]["path"]) == ("/metadata/uid", "/m")


def rule(name, *conditions, **settings):
    return {"name": name, "when": [{"path": f"/{each}", "op": "exists"} for each in conditions or name], **settings}


A, B, C, D = map(rule, "abcd")
EDITED_B = rule("b", allow_user_only=True)


@pytest.mark.parametrize(
    ("mine", "theirs", "merged", "overlaps"),
    [
        ([A, B, C], [A, B, D], [A, B, C, D], 0),
        ([A, EDITED_B], [B], [EDITED_B], 0),
        ([A, EDITED_B], [rule("renamed", "b"), A], [A, rule("renamed", "b", allow_user_only=True)], 0),
        ([rule("a", "a", "x"), B], [rule("a", "a", "y"), B], [rule("a", "a", "x", "y"), B], 0),
        ([rule("a", "x"), B], [rule("a", "y"), B], [rule("a", "x"), B], 1),
        ([A, EDITED_B], [A], [A, EDITED_B], 1),
        ([A], [A, EDITED_B], [A], 1),
        ([A], [B], [A], 0),
    ],
)
def test_rules_are_merged_by_descent_not_by_position(mine, theirs, merged, overlaps):
    base, mine, theirs, merged = (expand_definition({"rules": rules}) for rules in ([A, B], mine, theirs, merged))

    result, found = merge(base, mine, theirs)

    assert (result, len(found)) == (merged, overlaps)


def test_history_shows_differences_and_restores_unsaved(portal, draft):
    Editor(portal, draft).type({USER: "/metadata/uid"}).press("save:validate")

    editor = Editor(portal, draft).press("tab:history")
    assert "“Response” › User id Was: /metadata/user_id Now: /metadata/uid" in editor.text("settings")

    assert editor.press("restore:1").definition == expand_definition(mapping())
    assert saved(draft)["revision"] == 2


def test_a_proposal_keeps_its_reasons_only_for_the_choices_that_stand(portal, api):
    source = Source(api)
    source.upload([row(id, n, session=f"s{n // 2}") for n, id in enumerate("abcdef")])
    editor = Editor(portal, source)
    assert (editor.counts, saved(source)["revision"]) == ((6, 0, 0), 0)

    editor.type({"rules.0.name": "Mine", SESSION: "/root_span_id"}).press("save:validate")

    reasons = saved(source)["rule_evidence"]
    assert "Mine.session" not in reasons
    again = Editor(portal, source)
    assert reasons["Mine.user"] in again.text("settings")
    assert "Was: /root_span_id Now: /metadata/session_id" in again.press("propose").text("notice")


def test_an_expired_sample_is_replaced_and_the_edits_stay(portal, draft, clock):
    editor = Editor(portal, draft).type({FALLBACK: "/metadata/uid"})
    old = editor["sample"]
    clock.shift(DAY + 1)

    editor.type({"rules.0.name": "Later"})

    assert (editor["sample"] != old, editor.counts) == (True, (2, 0, 0))
    assert editor.press("save:validate").redirect
    assert saved(draft)["definition"]["rules"][0]["name"] == "Later"


def test_edits_go_on_while_a_provider_is_sampled_again(portal, api, allow):
    with BraintrustStandIn() as provider:
        add_turn(allow(provider), "a", time.time() - 600, name="turn")
        source = Source(api, provider.connection_body)
        source.validate(mapping())
        editor = Editor(portal, source)
        Sample.objects.all().delete()

        assert "Taking a sample" in editor.type({"rules.0.fields.version.constant": "v9"}).text("record")
        source.work()

        assert editor.send("").counts == (1, 0, 0)
        assert "v9 Constant" in editor.text("result")
        assert Sample.objects.count() == 1
