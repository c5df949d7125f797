import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.mappings.engine.layouts import LAYOUTS
from apps.mappings.engine.values import TEXT_TRANSFORMS
from apps.mappings.language import DEFAULT_POINTERS, MappingRule, expand_definition
from apps.projects.services import create_project
from tests.conftest import api_client
from tests.portal.editor_driver import Editor
from tests.sources import Source, mapping, row

AWKWARD = "ab0 /~\"'<&>\\\r\t.:é😀א"
texts = st.text(AWKWARD + "\n", max_size=5)
pointers = st.text(AWKWARD, max_size=5).map("/{}".format)
blank_or_pointers = st.just("") | pointers


@st.composite
def predicates(draw, scopes):
    op = draw(st.sampled_from(["eq", "in", "exists"]))
    values = draw(st.lists(texts, min_size=op != "exists", max_size={"eq": 1, "in": 3, "exists": 0}[op]))
    return {"scope": draw(st.sampled_from(scopes)), "path": draw(pointers), "op": op, "values": values}


@st.composite
def rules(draw, version):
    def one_of(*choices):
        return draw(st.sampled_from(choices))

    layout = one_of(*LAYOUTS)
    source = st.fixed_dictionaries(
        {
            "when": st.lists(predicates(["current"]), min_size=1, max_size=2),
            "correlations": st.lists(
                st.fixed_dictionaries({"current_path": pointers, "related_path": pointers}), max_size=2
            ),
        }
    )
    names = st.sampled_from(["llm", "when", "fields", "a_1"])
    related = draw(st.dictionaries(names, source, max_size=2 * (version > 1 and layout == "span")))
    scopes = ["current", "root", *["trace"] * (version == 3), *(f"related.{name}" for name in related)]
    fields = {
        name: {
            "scope": one_of(*scopes),
            "path": draw(blank_or_pointers),
            "fallback": draw(blank_or_pointers),
            "transform": one_of(*TEXT_TRANSFORMS) if version == 3 and name == "input" else one_of("none", "string"),
            "constant": draw(texts) if name in ("source", "version") else "",
        }
        for name in [*DEFAULT_POINTERS, *one_of([], ["shadow"])]
    }
    paths = {name: draw(pointers) for name in MappingRule().get_fields() if name.endswith(("path", "Field"))}
    return paths | {
        "name": draw(texts.filter(bool)),
        "when": draw(st.lists(predicates(["current", "root"]), max_size=3)),
        "related_sources": related,
        "fields": fields,
        "turn_layout": layout,
        "layout": one_of("standard", "nested"),
        "authority": one_of("unresolved", "current", "root"),
        "reference_kind": one_of("", "profile", "agent_playbook"),
        "role_map": draw(st.dictionaries(texts, st.sampled_from(["User", "Agent"]), max_size=3)),
        "allow_user_only": one_of(False, True),
        "history_unbranched": one_of(False, True),
        "event_settle_seconds": one_of(0, 15, 300),
    }


definitions = st.sampled_from([3, 2, 1]).flatmap(
    lambda version: st.fixed_dictionaries(
        {
            "version": st.just(version),
            "rules": st.lists(rules(version), min_size=1, max_size=2),
            "unmatched": st.sampled_from(["held", "excluded"]),
            "hold_lookalikes": st.booleans(),
            "evaluation_only": st.booleans(),
        }
    )
)


@pytest.fixture
def source(api):
    source = Source(api)
    source.upload([row("a"), row("b", 1), row("c", 2, metadata={"uid": "u2", "session_id": "s2"})])
    source.validate(mapping())
    return source


@pytest.fixture
def editor(portal, source):
    return Editor(portal, source)


@settings(max_examples=15)
@given(definition=definitions)
def test_every_definition_survives_the_form(portal, source, definition):
    revision = source.call("GET", f"{source.path}/mapping")["revision"]
    saved = source.call("PUT", f"{source.path}/mapping", {"expected_revision": revision, "definition": definition})

    editor = Editor(portal, source)
    for index in range(len(definition["rules"])):
        editor.press(f"rule:{index}")

    assert editor.definition == saved["definition"]
    editor.type({"json": editor["json"] + " "}).press("tab:rules")
    assert editor.definition == saved["definition"]
    assert "Unsaved" not in editor.text("bar")


def test_every_key_of_the_language_has_a_control(editor):
    editor.press("add:rules.0.related_sources").press("add:rules.0.related_sources.0.correlations")
    controls = set(editor.form)
    definition = editor.definition
    rule = definition.pop("rules")[0]
    rows = {
        "when": ["0.scope", "0.path", "0.op", "0.values"],
        "role_map": ["0.logged", "0.role"],
        "related_sources": [
            "0.name",
            "0.when.0.path",
            "0.correlations.0.current_path",
            "0.correlations.0.related_path",
        ],
        "fields": ["source.constant", "version.constant"]
        + [
            f"{name}.{key}"
            for name in [*rule["fields"], "shadow"]
            for key in ("scope", "path", "fallback", "transform")
        ],
    }

    assert controls >= {*definition, *(f"rules.0.{key}" for key in rule.keys() - rows)}
    assert controls >= {f"rules.0.{key}.{inner}" for key in rows for inner in rows[key]}


def test_counts_follow_typing_without_redrawing_the_form_or_the_tree(editor):
    drawn = editor.parts["settings"], editor.parts["record"]
    assert editor.counts == (2, 1, 0)

    editor.type({"rules.0.fields.user.fallback": "/metadata/uid"})

    assert editor.counts == (3, 0, 0)
    assert "u2 /metadata/uid" in editor.text("result")
    assert (editor.parts["settings"], editor.parts["record"]) == drawn


def test_a_mistake_is_named_and_kept_while_the_last_preview_stays(editor, source):
    editor.type({"rules.0.fields.user.fallback": "/metadata/uid"}).type({"rules.0.fields.input.path": "input"})
    assert "Rule 1 › User's message › Path: A path starts with a slash" in editor.text("problems")
    assert editor.counts == (3, 0, 0)

    editor.press("tab:history").press("tab:rules").press("save:validate")

    assert editor["rules.0.fields.input.path"] == "input"
    assert "Nothing was saved" in editor.text("notice")
    assert source.call("GET", f"{source.path}/mapping")["revision"] == 1


def test_conditions_roles_and_related_spans_are_edited_in_rows(editor):
    editor.press("add:rules.0.when").press("add:rules.0.related_sources").press("remove:rules.0.role_map.0")
    editor.type(
        {
            "rules.0.when.0.op": "exists",
            "rules.0.when.1.op": "in",
            "rules.0.when.1.values": "turn\r\na, b\r\n",
            "rules.0.fields.version.scope": "related.span",
            "rules.0.related_sources.0.name": "llm",
            "rules.0.allow_user_only": "1",
            "rules.0.event_settle_seconds": "30",
        }
    )

    definition = editor.definition
    rule = definition["rules"][0]
    assert [(each["op"], each["values"]) for each in rule["when"]] == [("exists", []), ("in", ["turn", "a, b"])]
    assert (list(rule["related_sources"]), rule["fields"]["version"]["scope"]) == (["llm"], "related.llm")
    assert (len(rule["role_map"]), rule["allow_user_only"], rule["event_settle_seconds"]) == (3, True, 30)
    assert definition["version"] == 2

    editor.press("tab:rules").press("remove:rules.0.related_sources.0")
    assert (editor["rules.0.fields.version.scope"], editor.text("problems")) == ("current", "")


def test_two_rows_of_one_name_are_refused_rather_than_one_dropped(editor):
    editor.type({"rules.0.role_map.1.logged": editor["rules.0.role_map.0.logged"]})

    assert "Rule 1 › Role 2 › Logged role: Another row has this name." in editor.text("problems")


def test_a_row_past_the_limit_is_named_and_can_be_removed(editor):
    for _ in range(6):
        editor.press("add:rules.0.related_sources")

    assert "Rule 1 › Related spans: There can be at most 5" in editor.text("problems")
    assert editor.press("remove:rules.0.related_sources.5").text("problems") == ""


def test_queries_do_not_grow_with_records_or_revisions(portal, source):
    def queries():
        source.sample()
        with CaptureQueriesContext(connection) as made:
            Editor(portal, source).press("tab:history").step()
        return len(made)

    few = queries()
    source.upload([row(f"n{n}", n) for n in range(60)])
    for revision in range(1, 6):
        source.call("PUT", f"{source.path}/mapping", {"expected_revision": revision, "definition": mapping()})

    assert queries() == few > 0


def test_a_rule_is_added_removed_and_brought_back(editor):
    editor.press("add:rules")
    assert "Several rules apply" in editor.text("result")

    assert editor.press("remove:rules.1").counts == (2, 1, 0)
    assert editor.press("undo").counts == (0, 3, 0)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('{\n  "rules": [,]\n}', "Line 2, column 13"),
        (json.dumps(mapping(user={"path": "uid"})), "rules.0.fields.user.path: Must match"),
        (json.dumps(mapping(user={"scope": "trace"})), "rules.0.fields.user.scope: The trace scope needs"),
        ('{"rulez": []}', "rulez: Unknown field."),
        ("null", "JSON: "),
        ("[" * 5_000 + "]" * 5_000, "nested"),
        ("[" * 100_000, "nested"),
    ],
    ids=range(7),
)
def test_json_errors_name_their_place_and_the_text_stays(editor, text, problem):
    editor.press("tab:json").type({"json": text})
    assert problem in editor.text("problems")

    editor.press("tab:rules")
    assert (editor["json"], "Correct the JSON first" in editor.text("notice")) == (text, True)

    assert editor.press("discard-json").definition == expand_definition(mapping())


def test_json_fills_the_form(editor):
    editor.press("tab:json").type({"json": "\ufeff" + json.dumps(mapping(user="/metadata/uid"))})

    assert editor.counts == (1, 2, 0)
    assert editor.press("tab:rules")["rules.0.fields.user.path"] == "/metadata/uid"


@pytest.mark.parametrize(
    "action",
    ["add:", "add:rules.0.fields", "remove:rules.0", "remove:rules.0.when.9", "rule:²", "restore:9" + "9" * 30],
)
def test_a_button_that_no_longer_fits_changes_nothing(editor, action):
    assert editor.send(action).text("notice")
    assert editor.definition == expand_definition(mapping())


def test_another_projects_source_sample_and_form_are_out_of_reach(portal, client, editor):
    other = Source(api_client(create_project(name="Other")))
    other.upload([row("z", input="Their secret")])
    theirs = other.sample()["id"]

    for slug in ("support", "other"):
        url = f"/p/{slug}/sources/{other.stream['id']}/editor"
        assert portal.get(url).status_code == portal.post(url, editor.form).status_code == 404
    assert editor.type({"sample": theirs})["sample"] != theirs
    assert "Their secret" not in editor.text("record")
    assert portal.post(editor.url, editor.form | {"state": editor["state"][1:]}).status_code == 400
    portal.logout()
    assert portal.post(editor.url, editor.form).status_code == 302
