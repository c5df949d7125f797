"""Each provider's own SDK reads its stand-in, so the stand-ins are more than a mirror of our clients."""

import asyncio
import os
import time
from datetime import UTC, datetime

import pytest

from tests.connections.providers.support import T0, add_turn
from tests.standins.braintrust import BraintrustStandIn
from tests.standins.langfuse import LangfuseStandIn
from tests.standins.langsmith import LangSmithStandIn

START, END = datetime.fromtimestamp(T0, UTC), datetime.fromtimestamp(T0 + 3600, UTC)


@pytest.fixture(autouse=True)
def no_other_servers(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("BRAINTRUST_", "LANGFUSE_", "LANGSMITH_", "LANGCHAIN_", "OTEL_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def fill(server, count=120):
    for n in range(count):
        add_turn(server, f"r{n}", T0 + n, trace_id="t", parent_id="r0" if n else None, input={"n": n}, output="Hello")
    server.add_score(trace_id="t", span_id="r0", name="helpful", value=0.5, at=T0)


@pytest.mark.parametrize("overflow_bytes", [4_000_000, 1000])
def test_braintrust(overflow_bytes):
    from braintrust.api import BraintrustClient
    from braintrust.logger import login_to_state
    from braintrust.trace import SpanFetcher

    with BraintrustStandIn(overflow_bytes=overflow_bytes) as server, BraintrustStandIn() as storage:
        server.storage_url, storage.stored_pages = storage.url, server.stored_pages
        fill(server)
        state = login_to_state(app_url=server.url, api_key=server.api_key)
        assert state.api_url == server.url

        spans = list(SpanFetcher("project_logs", server.project_id, "t", state).fetch(batch_size=50))
        scores = SpanFetcher("project_logs", server.project_id, "t", state, True, filters={"span_type": ["score"]})
        with BraintrustClient(api_key=server.api_key, app_url=server.url, api_url=server.url) as client:
            projects = client.openapi.projects.get_project(limit=100)

        assert sorted(span["input"]["n"] for span in spans) == list(range(120))
        assert [span["scores"] for span in scores] == [{"helpful": 0.5}]
        assert [project["id"] for project in projects["objects"]] == [server.project_id]


def test_langfuse():
    from langfuse.api import LangfuseAPI
    from langfuse.api.core import ApiError

    with LangfuseStandIn(empty_pages=True) as server:
        fill(server)
        api = LangfuseAPI(base_url=server.url, username=server.public_key, password=server.api_key)
        pages, cursor = [], None
        while cursor or not pages:
            page = api.observations.get_many(from_start_time=START, to_start_time=END, fields="io", cursor=cursor)
            pages.append(page.data)
            cursor = page.meta.cursor

        assert [len(page) for page in pages] == [50, 0, 50, 0, 20]
        assert (pages[0][0].input, pages[0][0].output, pages[0][0].trace_id) == ('{"n": 119}', "Hello", "t")
        assert api.observations.get_many(limit=1).data[0].input is None
        assert api.projects.get().data[0].organization.id == server.workspace_id
        [score] = api.scores.get_many(from_timestamp=START, fields="subject").data
        assert (score.value, score.subject.kind, score.subject.trace_id) == (0.5, "observation", "t")
        with pytest.raises(ApiError) as raised:
            api.observations.get_many(limit=1001)
        assert raised.value.status_code == 400


def langsmith_client(server):
    from langsmith import Client

    return Client(api_url=f"{server.url}/api/v1", web_url=server.url, api_key=server.api_key, auto_batch_tracing=False)


def test_langsmith():
    async def query(server, **options):
        runs = langsmith_client(server).runs.query(project_ids=[server.project_id], **options)
        return [run async for run in runs]

    with LangSmithStandIn() as server:
        fill(server)
        add_turn(server, "recent", time.time() - 60)
        selects = ["INPUTS", "PARENT_RUN_IDS", "RUN_TYPE", "START_TIME", "FEEDBACK_STATS"]

        runs = asyncio.run(query(server, min_start_time=START, max_start_time=END, selects=selects))
        [by_default] = asyncio.run(query(server))
        [project] = langsmith_client(server).list_projects(reference_free=True)
        [feedback] = langsmith_client(server).list_feedback()

    assert [run.inputs["n"] for run in runs] == list(range(119, -1, -1))
    assert (runs[-1].start_time, runs[-1].run_type, runs[-1].feedback_stats["helpful"].avg) == (START, "CHAIN", 0.5)
    assert runs[0].parent_run_ids[-1] == str(feedback.run_id) == server.native_id("r0")
    assert (by_default.id, by_default.inputs) == (server.native_id("recent"), None)
    assert (str(project.id), str(project.tenant_id)) == (server.project_id, server.workspace_id)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_langsmith_v1():
    with LangSmithStandIn(old=True) as server:
        fill(server)
        add_turn(server, "other", name="other")

        client = langsmith_client(server)
        runs = list(client.list_runs(project_id=server.project_id, start_time=START, filter='eq(name, "turn")'))

    assert [run.inputs["n"] for run in runs] == list(range(119, -1, -1))
    assert (runs[0].outputs, str(runs[0].parent_run_id)) == ({"output": "Hello"}, server.native_id("r0"))
