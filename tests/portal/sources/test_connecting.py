import pytest

from apps.connections.models import Connection
from apps.connections.providers.registry import REGIONS
from apps.streams.models import Sample, Stream
from tests.portal.sources.tab import HTMX
from tests.portal.sources.traffic import add_conversations
from tests.standins.braintrust import BraintrustStandIn
from tests.standins.langfuse import LangfuseStandIn
from tests.standins.langsmith import LangSmithStandIn
from tests.standins.server import Reply
from tests.standins.tracing import RATE_LIMITED


def test_a_wrong_key_is_named_beside_its_field_and_never_echoed(connect, braintrust):
    page = connect(braintrust, name="Production", api_key="sk-mistyped")

    assert page.status == 422
    assert "Braintrust refused the key. Check that" in page.error_of("api_key")
    assert (page.value_of("Connect", "name"), page.value_of("Connect", "base_url")) == ("Production", braintrust.url)
    assert "sk-mistyped" not in page.html
    assert not Connection.objects.exists()


def test_a_private_address_names_the_setting_that_allows_it(connect):
    with BraintrustStandIn() as server:
        page = connect(server)

    assert f"add {server.host} to TURNLIGHT_ALLOWED_PRIVATE_HOSTS" in page.error_of("base_url")
    assert not server.requests


def test_a_wrong_region_is_named_beside_the_region_and_the_right_one_works(connect, braintrust, allow, monkeypatch):
    with BraintrustStandIn(wrong_region=True) as elsewhere:
        monkeypatch.setitem(REGIONS, "braintrust", {"us": allow(elsewhere).url, "eu": braintrust.url})
        wrong = connect(braintrust, base_url="")
        right = wrong.press("Connect", region="eu", api_key=braintrust.api_key)

    assert "region" in wrong.error_of("region")
    assert right.path.endswith("/sample")
    assert list(Connection.objects.values_list("region", flat=True)) == ["eu"]


@pytest.mark.parametrize(
    ("fault", "status", "field", "words"),
    [(RATE_LIMITED, 429, "api_key", "Try again in 1 s"), (Reply(b"<html>", 404), 422, "base_url", "does not answer")],
)
def test_a_failing_provider_is_named(connect, braintrust, fault, status, field, words):
    braintrust.fail_next(fault)

    page = connect(braintrust)

    assert page.status == status
    assert words in page.error_of(field)


def test_a_provider_that_is_down_is_not_taken_for_a_fault_of_ours(connect, braintrust):
    braintrust.fail_next(Reply(b"", 503))

    page = connect(braintrust)

    assert page.status == 422
    assert "not available" in page.error_of("base_url")


@pytest.mark.parametrize(
    ("typed", "field", "words"),
    [
        ({"name": "n" * 121}, "name", "120 characters"),
        ({"api_key": " "}, "api_key", "Paste a Langfuse key"),
        ({"public_key": "pk-é"}, "public_key", "Copy it again"),
        ({"api_key": "pk-lf-made-up", "public_key": "sk-lf-made-up"}, "api_key", "swapped"),
        ({"base_url": "localhost"}, "base_url", "starts with https://"),
    ],
)
def test_a_slip_is_refused_before_any_request(connect, allow, typed, field, words):
    with LangfuseStandIn() as server:
        page = connect(allow(server), **typed)

    assert words in page.error_of(field)
    assert not server.requests


def test_a_key_for_several_workspaces_asks_for_one(connect, allow):
    with LangSmithStandIn(organization_key=True) as server:
        asked = connect(allow(server))
        answered = asked.press("Connect", api_key=server.api_key, workspace_id=server.workspace_id)

    assert "Enter the workspace ID" in asked.error_of("workspace_id")
    assert answered.path.endswith("/sample")


def test_htmx_is_sent_to_the_next_page_whole(portal, project, braintrust):
    typed = braintrust.connection_body | {"name": "Production", "region": "us"}

    answer = portal.post("/p/support/sources/new/braintrust", typed, headers=HTMX)

    assert answer.headers["HX-Redirect"] == f"/p/support/sources/{Stream.objects.get().pk}/sample"


@pytest.fixture
def traffic(connect, braintrust):
    braintrust.projects["billing"] = "Billing agent"
    return connect(braintrust)


def test_the_projects_are_listed_once_until_asked_for_again(traffic, braintrust):
    braintrust.projects["new"] = "Brand new"
    braintrust.requests.clear()

    reloaded, unchosen = traffic.reload(), traffic.press("Continue")
    assert not braintrust.requests
    assert "Billing agent" in reloaded.text and "Brand new" not in reloaded.text
    assert unchosen.error_of("external_project_id") == "Choose a project."
    assert "Brand new" in traffic.press("List projects again").text


def test_a_list_that_cannot_be_read_leads_to_the_key(traffic, braintrust):
    braintrust.api_key = "sk-replaced"

    refused = traffic.press("List projects again")
    mended = refused.follow("Change key or region").press("Replace key", api_key="sk-replaced")

    assert "The projects cannot be listed. Braintrust refused the key." in refused.text
    assert mended.path == traffic.path and "Billing agent" in mended.text


def test_filters_narrow_the_sample_and_say_where_they_run(traffic, braintrust):
    add_conversations(braintrust, 2, environment="production")
    add_conversations(braintrust, 3, prefix="trial", environment="staging")
    typed = {"path_3": "metadata.environment", "values_3": " production \r\n\r\n"}

    sample = traffic.press("Continue", external_project_id=braintrust.project_id, **typed).after_work()

    assert Stream.objects.get().filters == [{"path": "metadata.environment", "op": "eq", "values": ["production"]}]
    assert "4 records sampled" in sample.text
    assert "Braintrust applies them before download" in sample.text


@pytest.mark.parametrize(
    ("typed", "field", "words"),
    [
        ({"path_2": "environment", "values_2": "a"}, "path_2", "Write metadata.KEY"),
        ({"path_2": "tags"}, "values_2", "Give at least one value"),
        ({"values_2": "a"}, "path_2", "Write metadata.KEY"),
        ({"path_2": "tags", "values_2": "\n".join(map(str, range(21)))}, "values_2", "no more than 20"),
    ],
)
def test_a_faulty_filter_is_named_in_its_own_row(traffic, braintrust, typed, field, words):
    page = traffic.press("Continue", external_project_id=braintrust.project_id, path_0="tags", op_0="exists", **typed)

    assert words in page.error_of(field)
    assert page.value_of("Continue", "path_0") == "tags"
    assert not Stream.objects.exists()


def test_choosing_the_same_traffic_again_keeps_the_sample(review, braintrust):
    add_conversations(braintrust, 2)
    page = review(braintrust)
    braintrust.requests.clear()

    again = page.follow("Choose traffic").press("Continue")

    assert again.path == page.path
    assert Sample.objects.count() == 1
    assert not braintrust.requests


def test_a_draft_without_a_stream_is_listed_resumed_and_deleted(traffic, visit):
    resumed = visit().follow("Finish setup")
    emptied = resumed.follow("Delete draft").press("Delete source")

    assert resumed.path == traffic.path
    assert "Nothing is connected yet" in emptied.text
    assert not Connection.objects.exists()
