import jsonschema
import pytest

from tests.sources import Source, mapping, row


@pytest.fixture
def source(api):
    source = Source(api)
    source.upload([row("a"), row("b", 1)])
    return source


@pytest.fixture
def sample_id(source):
    return source.sample()["id"]


def save(source, definition, expected_revision=0):
    return source.call(
        "PUT", f"{source.path}/mapping", {"expected_revision": expected_revision, "definition": definition}
    )


def validation(source, sample_id, **changes):
    choice = {"sample_id": sample_id, "expected_revision": 1}
    digest = source.call("POST", f"{source.path}/preview", choice)["sample_digest"]
    return source.refusal("POST", f"{source.path}/mapping/validate", {**choice, "sample_digest": digest, **changes})


def test_a_save_needs_the_current_revision_and_what_is_read_can_be_saved_again(source):
    assert source.call("GET", f"{source.path}/mapping")["revision"] == 0
    first = save(source, mapping())

    stale = {"expected_revision": 0, "definition": {}}
    assert source.refusal("PUT", f"{source.path}/mapping", stale) == (409, "stale_revision")
    assert save(source, first["definition"], 1) == first | {"revision": 2}


def test_previewing_an_unsaved_definition_writes_nothing(source, sample_id):
    body = {"sample_id": sample_id, "expected_revision": 0, "definition": mapping(output="/nowhere")}

    preview = source.call("POST", f"{source.path}/preview", body)

    assert (preview["ready"], preview["held"], preview["mapping_revision"]) == (0, 2, 0)
    assert source.call("GET", f"{source.path}/mapping")["revision"] == 0


@pytest.mark.parametrize(
    ("definition", "changes", "answer"),
    [
        (mapping(), {}, (200, None)),
        (mapping(), {"sample_digest": "0" * 64}, (409, "stale_sample")),
        (mapping(), {"definition": {}}, (422, "invalid_request")),
        (mapping(output="/nowhere"), {}, (422, "no_ready_records")),
        (
            {"rules": [{"name": "All"}, {"name": "A", "when": [{"path": "/id", "values": ["a"]}]}]},
            {},
            (422, "rule_conflict"),
        ),
    ],
)
def test_validation(source, sample_id, definition, changes, answer):
    save(source, definition)

    assert validation(source, sample_id, **changes) == answer


def test_an_upgrade_gives_version_2_and_the_same_results(source, sample_id):
    def records(revision):
        return source.call("POST", f"{source.path}/preview", {"sample_id": sample_id, "expected_revision": revision})[
            "records"
        ]

    save(source, mapping())
    before = records(1)

    upgraded = source.call("POST", f"{source.path}/mapping/upgrade", {"expected_revision": 1})

    assert (upgraded["revision"], upgraded["definition"]["version"]) == (2, 2)
    assert records(2) == before


def test_an_upgrade_leaves_a_later_version_as_it_is(source):
    save(source, mapping() | {"version": 3})

    upgraded = source.call("POST", f"{source.path}/mapping/upgrade", {"expected_revision": 1})

    assert (upgraded["revision"], upgraded["definition"]["version"]) == (1, 3)


def test_a_sample_of_another_stream_is_not_found(api, sample_id):
    other = Source(api)

    assert other.refusal("POST", f"{other.path}/mapping/initialize", {"sample_id": sample_id}) == (404, "not_found")


def test_the_setup_context_has_a_schema_that_judges_definitions(source):
    context = source.call("GET", "/setup-context")
    validator = jsonschema.Draft202012Validator(context["mapping_schema"])

    assert context["stream_ids"] == [source.stream["id"]]
    assert validator.is_valid(mapping())
    assert validator.is_valid(source.call("GET", f"{source.path}/mapping")["definition"])
    assert not validator.is_valid(mapping(rule={"surprise": 1}))
    assert not validator.is_valid(mapping(user="no slash"))
