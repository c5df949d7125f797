"""What only one of the providers does."""

import time
from dataclasses import replace

import httpx2
import pytest

from apps.connections.providers.base import Credentials, ExternalProject, ProviderOverloaded, ProviderRefused
from apps.connections.providers.registry import REGIONS, make_provider
from tests.connections.providers.support import HOUR, T0, add_turn, latest, read_all
from tests.standins.braintrust import BraintrustStandIn
from tests.standins.langfuse import LangfuseStandIn
from tests.standins.langsmith import LangSmithStandIn
from tests.standins.server import Reply
from tests.standins.tracing import SERVER_ERROR, iso


@pytest.mark.parametrize(
    ("stand_in", "options", "code"),
    [
        (BraintrustStandIn, {"wrong_region": True}, "provider_wrong_region"),
        (LangfuseStandIn, {"organization_key": True}, "provider_organization_key"),
        (LangSmithStandIn, {"organization_key": True}, "provider_workspace_required"),
    ],
)
def test_a_key_for_the_wrong_place_is_named(connect, stand_in, options, code):
    with stand_in(**options) as server, pytest.raises(ProviderRefused) as raised:
        connect(server).check_project(server.project_id)

    assert raised.value.code == code


def test_swapped_langfuse_keys_are_named(connect):
    with LangfuseStandIn() as server, pytest.raises(ProviderRefused, match="swapped"):
        connect(server, api_key=server.public_key, public_key=server.api_key)


def test_a_langsmith_organization_key_works_with_a_workspace(connect):
    with LangSmithStandIn(organization_key=True) as server:
        assert connect(server, workspace_id=server.workspace_id).list_projects().projects


@pytest.mark.parametrize(
    ("stand_in", "path"),
    [(BraintrustStandIn, "/v1"), (LangfuseStandIn, "/api/public/otel"), (LangSmithStandIn, "/api/v1/")],
)
def test_an_address_copied_with_its_api_path_works(connect, stand_in, path):
    with stand_in() as server:
        assert connect(server, base_url=server.url + path).list_projects().projects


@pytest.mark.parametrize("stand_in", [BraintrustStandIn, LangSmithStandIn])
@pytest.mark.parametrize("count", [250, 1000, 1001])
def test_projects_are_paged_up_to_a_thousand(connect, stand_in, count):
    with stand_in() as server:
        server.projects = {f"p{n}": f"Project {n}" for n in range(count)}
        discovery = connect(server).list_projects()

    assert (len(set(discovery.projects)), discovery.truncated) == (min(count, 1000), count > 1000)


def test_a_large_braintrust_page_is_fetched_from_storage_without_the_key(connect):
    with BraintrustStandIn(overflow_bytes=2000) as server, BraintrustStandIn() as storage:
        server.storage_url, storage.stored_pages = storage.url, server.stored_pages
        for n in range(30):
            add_turn(server, f"r{n}")

        assert len(read_all(connect(server).read_window, limit=10)) == 30
        assert [request.headers["Authorization"] for request in storage.requests] == [None] * 3

        storage.fail_next(Reply(b"Expired", 403))
        with pytest.raises(ProviderOverloaded):
            connect(server).read_window(HOUR)


def test_braintrust_changes_go_by_when_a_row_was_written(connect):
    now = time.time()
    with BraintrustStandIn() as server:
        server.clock = lambda: now - 600
        add_turn(server, "old")
        add_turn(server, "updated", end=None)
        server.clock = lambda: now
        add_turn(server, "updated")
        add_turn(server, "late")

        records = read_all(connect(server).read_changes, start=now - 120, end=now + 0.001, limit=1)

    assert [record["id"] for record in records] == ["updated", "late"]


@pytest.mark.parametrize("stand_in", [LangfuseStandIn, LangSmithStandIn])
def test_an_old_server_is_probed_once(connect, stand_in):
    with stand_in(old=True) as server:
        add_turn(server, "a")
        first = connect(server)
        first.read_window(HOUR)
        server.requests.clear()

        assert len(read_all(connect(server, first.api_version).read_window)) == 1

    assert not [request for request in server.requests if "/v2/" in request.path]


@pytest.mark.parametrize("stand_in", [LangfuseStandIn, LangSmithStandIn])
def test_a_failed_probe_settles_nothing(connect, stand_in):
    with stand_in() as server:
        provider = connect(server)
        server.fail_next(Reply(b"", 404), SERVER_ERROR)
        with pytest.raises(ProviderOverloaded):
            provider.read_window(HOUR)

    assert provider.api_version == ""


@pytest.mark.parametrize("stand_in", [LangfuseStandIn, LangSmithStandIn])
def test_a_server_upgraded_in_the_middle_of_a_read_loses_nothing(connect, stand_in):
    with stand_in(old=True) as server:
        for n in range(30):
            add_turn(server, f"r{n}", T0 + n)
        provider, looking_up = connect(server), connect(server, "v1")
        first = provider.read_window(replace(HOUR, limit=10))
        server.old, server.version = False, (0, 19, 0)

        rest = read_all(provider.read_window, cursor=first.cursor)

        assert (len(latest(first.records + rest)), provider.api_version) == (30, "v2")
        assert len(looking_up.read_traces(HOUR, [server.native_id("r1")]).records) == 1


def test_on_old_langfuse_a_trace_fills_its_root_or_stands_in_for_it(connect):
    with LangfuseStandIn(old=True) as server:
        add_turn(server, "a", input=None)
        server.add_trace({"id": "a", "timestamp": iso(T0 - 7200), "input": '{"typed": 1}', "userId": "u1"})
        server.add_trace({"id": "bare", "timestamp": iso(T0), "input": "Hi", "output": "Hello", "sessionId": "c1"})
        provider = connect(server)

        records = latest(read_all(provider.read_window))

        assert latest(provider.read_traces(HOUR, ["a", "bare"]).records) == records
    assert (records["a:a"]["input"], records["a:a"]["metadata"]["user_id"]) == ('{"typed": 1}', "u1")
    bare = records["bare:t-bare"]
    assert (bare["output"], bare["metadata"], bare["metrics"]["end"]) == ("Hello", {"session_id": "c1"}, T0)


def test_langfuse_is_asked_for_mapped_metadata_whole(connect):
    with LangfuseStandIn(io_lifts_cut=False) as server:
        add_turn(server, "a", metadata={"mapped": "x" * 500, "other": "x" * 500})
        [record] = read_all(connect(server).read_window, metadata_keys=["mapped"])

    assert (len(record["metadata"]["mapped"]), len(record["metadata"]["other"])) == (500, 200)


def test_a_langsmith_score_is_on_its_run_and_in_its_feedback(connect):
    with LangSmithStandIn() as server:
        add_turn(server, "a")
        server.add_score(trace_id="a", name="helpful", value=0.5, at=T0)
        provider = connect(server)
        [run], [feedback] = read_all(provider.read_window), read_all(provider.read_scores)

    assert run["scores"] == feedback["scores"] == {"helpful": 0.5}
    assert feedback["span_parents"] == [run["span_id"]]


@pytest.mark.parametrize(
    ("name", "link"),
    [
        ("braintrust", "https://www.braintrust.dev/app/object?object_type=project_logs&object_id=p&id=row"),
        ("langfuse", "https://cloud.langfuse.com/project/p/traces/a%2Fb"),
        ("langsmith", "https://eu.smith.langchain.com/o/w/projects/p/p/r/a%2Fb"),
    ],
)
def test_links_lead_to_the_providers_own_pages(name, link):
    unsendable = httpx2.Client(transport=httpx2.MockTransport(pytest.fail))
    provider = make_provider(name, Credentials(REGIONS[name]["eu"], "key", "public"), unsendable)

    assert provider.trace_url(ExternalProject("p", "w", "Support"), "a/b", "row") == link


def test_langsmith_v1_marks_a_payload_that_came_only_as_a_link(connect):
    link = {"ROOT": {"presigned_url": "/public/download?jwt=signed"}}
    with LangSmithStandIn(old=True) as server:
        add_turn(server, "a", output="Hello")
        [run] = (entry.row for entry in server.spans.entries.values())
        server.add([run | {"outputs": {}, "inputs_s3_urls": link, "outputs_s3_urls": link}])
        [record] = read_all(connect(server).read_window)

    assert (record["input"], record["output"], record["native"]["withheld"]) == ("Hi", None, ["output"])
    assert "signed" not in str(record)
