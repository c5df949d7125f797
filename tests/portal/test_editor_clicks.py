import json

import pytest

from tests.portal.editor_driver import Editor
from tests.sources import Source, mapping, row

HISTORY = [
    {"role": "user", "content": "First"},
    {"role": "assistant", "content": "Reply"},
    {"role": "user", "content": "Second"},
    {"role": "assistant", "content": "Another"},
]


@pytest.fixture
def edit(portal, api):
    def open_on(rows, definition=None):
        source = Source(api)
        source.upload(rows)
        source.call("PUT", f"{source.path}/mapping", {"expected_revision": 0, "definition": definition or mapping()})
        return Editor(portal, source)

    return open_on


def child(id, parent, name="llm", **fields):
    blank = {"input": None, "output": None, "metadata": {}}
    return row(id, root_span_id=parent, span_parents=[parent], span_attributes={"name": name}, **blank | fields)


def field_of(editor, name):
    definition = editor.definition
    field = definition["rules"][0]["fields"][name]
    return definition["version"], field["scope"], field["path"], field["transform"]


@pytest.mark.parametrize(
    ("logged", "clicked", "expected", "said"),
    [
        ({"q": "Hi"}, "/input/q", (1, "current", "/input/q", "none"), "Hi"),
        ({"q": 48213}, "/input/q", (1, "current", "/input/q", "string"), "48213"),
        ('{"q": "Hi"}', "/input/q", (3, "current", "/input/q", "none"), "Hi"),
        ({"q": '"Hi"'}, "/input/q", (3, "current", "/input/q", "json"), "Hi"),
        ([{"type": "text", "text": "Hi"}], "/input", (1, "current", "/input", "text_blocks"), "Hi"),
        (HISTORY, "/input", (3, "current", "/input", "last_user_message"), "Second"),
        (HISTORY, "/input/2/content", (3, "current", "/input", "last_user_message"), "Second"),
        (
            {"p.2.content": "Second", "p": HISTORY},
            "/input/p.2.content",
            (3, "current", "/input/p", "last_user_message"),
            "Second",
        ),
        (json.dumps(HISTORY), "/input/0", (3, "current", "/input", "last_user_message"), "Second"),
    ],
)
def test_a_click_chooses_the_path_transform_and_version(edit, logged, clicked, expected, said):
    editor = edit([row("a", input=logged)], mapping(input=""))
    assert editor.counts == (0, 1, 0)

    editor.map(clicked, "input")

    assert editor.counts == (1, 0, 0)
    assert f"UTC {said} Agent" in editor.text("result")
    assert field_of(editor, "input") == expected


def test_only_uses_that_can_read_the_value_are_offered_and_the_missing_one_comes_first(edit):
    editor = edit([row("a", metadata={"n": 7, "session_id": "s", "empty": None, "more": {"a": 1}})])

    assert editor.offers("/metadata/n")[0] == "user"
    assert editor.offers("/metadata/more") == ["present"]
    assert editor.offers("/metadata/empty") == []
    assert "timestamp" not in editor.offers("/input")
    assert "timestamp" in editor.offers("/created")


def test_a_value_that_only_some_records_have_is_offered_as_a_fallback_first(edit):
    editor = edit([row("a"), row("b", 1, metadata={"uid": "u2", "session_id": "s"})])

    assert editor.offers("/metadata/uid")[:2] == ["user-fallback", "user"]
    assert editor.map("/metadata/uid", "user-fallback").counts == (2, 0, 0)


def test_a_value_on_the_root_is_read_from_the_root(edit):
    root = row("r", span_attributes={"name": "request"}, metadata={"who": "ana"})
    editor = edit([root, child("a", "r", "turn", input="Q", output="A", metadata={"session_id": "s"})])

    editor.show_span(0).map("/metadata/who", "user")

    assert editor.counts == (1, 0, 1)
    assert field_of(editor, "user") == (1, "root", "/metadata/who", "none")


def test_an_id_on_children_is_read_from_the_trace(edit):
    children = [child(id, "r", metadata={"who": "ana"}) for id in "ab"]
    editor = edit([row("r", metadata={"session_id": "s"}), *children])

    editor.show_span(1).map("/metadata/who", "user")

    assert editor.counts == (1, 0, 2)
    assert field_of(editor, "user") == (3, "trace", "/metadata/who", "none")


def test_text_on_another_span_makes_a_related_source_that_a_click_can_narrow(edit):
    draft = child("a", "r", "Chat: final", output="Draft", metadata={"stage": "draft"})
    final = child("b", "r", "Chat: final", output="Final", metadata={"stage": "final"})
    editor = edit([row("r", output=None), draft, final]).show_span(2).map("/output", "output")
    assert "Several related spans fit" in editor.text("result")

    editor.map("/metadata/stage", "related-0")

    assert "UTC Final" in editor.text("result")
    assert field_of(editor, "output") == (2, "related.chat_final", "/output", "none")


@pytest.mark.parametrize(
    ("logged", "use", "layout"),
    [
        (HISTORY, "new-messages", "turn_array"),
        (json.dumps(HISTORY), "new-messages", "turn_array"),
        (HISTORY, "history", "history_append"),
        ([message | {"id": id} for id, message in enumerate(HISTORY)], "history", "history_ids"),
    ],
)
def test_a_list_of_messages_sets_the_layout(edit, logged, use, layout):
    editor = edit([row("a", input=logged)]).map("/input", use)

    assert editor.counts == (1, 0, 0)
    assert all(message["content"] in editor.text("result") for message in HISTORY)
    assert editor["rules.0.turn_layout"] == layout


def test_message_events_are_mapped_by_clicks(edit):
    events = [row(f"e{n}", n, input={"message": message, "n": n}) for n, message in enumerate(HISTORY)]

    assert edit(events).map("/input/message", "event").map("/input/n", "sequence").counts == (4, 0, 0)


def test_a_value_becomes_a_condition_widens_one_or_starts_a_rule(edit):
    rows = [row("a", tags=["prod"]), row("b", 1), row("c", 2, span_attributes={"name": "voice"}, tags=["prod"])]
    editor = edit(rows).press("group:excluded")

    assert editor.map("/span_attributes/name", "also").counts == (3, 0, 0)
    assert editor.map("/tags/0", "only").counts == (2, 0, 1)
    assert editor["rules.0.when.1.path"] == "/tags"

    editor = edit(rows).press("group:excluded").map("/span_attributes/name", "rule")
    assert (editor.counts, editor["rules.1.name"]) == ((3, 0, 0), "voice")
    assert "rules.0.name" in editor.step().form


def test_a_candidate_from_the_guidance_is_one_click(edit):
    editor = edit([row(id, metadata={"customer_id": 7, "session_id": id}) for id in "abc"])

    editor.press(next(button for button in editor.buttons if button.startswith("candidate:0:user")))

    assert editor.counts == (3, 0, 0)
    assert field_of(editor, "user") == (1, "current", "/metadata/customer_id", "string")


def test_stepping_visits_each_held_record_with_its_reason(edit):
    editor = edit([row("a"), row("b", 1, output=None), row("c", 2, metadata={"user_id": "u"})])

    assert "Held: 1 of 2" in editor.text("bar")
    assert "No session id. The mapped path is blank" in editor.text("result")
    assert "Question b" in editor.step().text("record")
    assert "No agent's reply. The mapped path" in editor.text("result")
    assert "Question c" in editor.step().text("record")


@pytest.mark.parametrize(
    ("key", "step"),
    [("a/b", "a~1b"), ("~1", "~01"), ("\"'", "\"'"), ("<img src=x>", "<img src=x>"), ("a:b.c ", "a:b.c "), ("", "")],
)
def test_any_key_can_be_clicked_and_markup_stays_text(edit, key, step):
    markup = "</textarea><script>$1 {{ 7 }} שלום</script>"
    editor = edit([row("a", input={key: markup}, span_attributes={"name": markup})], {"rules": [{"name": markup}]})

    editor.map(f"/input/{step}", "input").map("/span_attributes/name", "only")

    assert editor.counts == (1, 0, 0)
    assert all(markup in editor.text(part) for part in ("record", "result", "asking", "settings"))
    assert editor["rules.0.when.0.values"] == markup
    assert field_of(editor, "input")[2] == f"/input/{step}"
    assert markup in editor.press("tab:history").text("settings")
    assert not {"script", "img"} & {tag for id, part in editor.parts.items() if id != "page" for tag in part.tags}


def test_a_huge_record_is_shown_in_part_and_says_so(edit):
    editor = edit([row("a", metadata={"rows": [{"n": n, "text": "x" * 500} for n in range(3_000)]})])

    assert len(editor.parts["record"].paths) <= 2_000
    assert "200 of 3000 shown" in editor.text("record")
