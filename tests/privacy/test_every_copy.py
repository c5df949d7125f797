"""One user's words and ids come in by every way there is, and are then looked for everywhere."""

import json
import time
from pathlib import Path

import pytest
from django.db import connection

from apps.conversations.models import Learning, Session
from apps.core.background import run_due_work
from apps.core.times import DAY, HOUR, day_of, to_iso
from apps.evaluation.configuration import update_settings
from apps.evaluation.figures.rollups import refresh_rollups
from apps.evaluation.judging.jobs import start_job
from apps.evaluation.models import Verdict
from apps.insights.themes.backlog import Failure, store_themes
from apps.insights.themes.question import Named
from apps.operations.notices.channels import create_channel
from apps.projects.services import create_project
from apps.reviews.queue import label_by_hand
from apps.streams.models import Upload
from tests.conftest import api_client
from tests.evaluation.answers import FAILURE, SUCCESS
from tests.evaluation.data import overview
from tests.imports.test_otlp import OTEL, request_body
from tests.privacy.searching import places_with
from tests.privacy.support import SETTINGS, erase, publish, sessions
from tests.sources import TOKEN, Source, add_turn, mapping, row
from tests.standins.model import plainest

pytestmark = pytest.mark.usefixtures("committed")


class World:
    """Her words and ids all hold the marker; those of `bob` hold none."""

    def __init__(self, api, client, project, provider, model, marker):
        self.api, self.client, self.project, self.provider = api, client, project, provider
        # The search index stores a term without the letters that it shares with the one before.
        self.marker, self.words, self.user, self.now = marker, f"It is qz{marker}", f"qz{marker}-7", int(time.time())
        model.answer = self.quoting
        update_settings(project.pk, tagging_definition=f"rude, {marker[:-1]}")
        self.file, self.chat, self.draft, self.pushed = Source(api), Source(api), Source(api), Source(api, OTEL)
        for number, (user, text) in enumerate([(self.user, self.words), ("bob", "Fine")]):
            add_turn(provider, f"p{number}", self.now - HOUR, user=user, session=f"{user}-pulled", input=text)
            provider.add_span(
                id=f"c{number}",
                trace_id=f"p{number}",
                parent_id=f"p{number}",
                name="llm",
                start=self.now - HOUR,
                end=self.now - HOUR,
                input=text,
            )
        self.pulled = Source(api, provider.connection_body)
        self.send()
        self.file.activate(mapping())
        self.chat.activate()
        self.pushed.activate(mapping(user="/metadata/user.id", session="/metadata/session.id"), history=False)
        self.pulled.activate(mapping())
        self.draft.validate()

    def quoting(self, call):
        if self.marker not in call.user:
            return SUCCESS if "is_success" in call.fields else plainest(call.schema)
        if "is_success" in call.fields:
            return FAILURE | {"failure_reason": self.words, "summary": self.words}
        return json.dumps(plainest(call.schema)).replace('""', json.dumps(self.words))

    def send(self):
        """All but what is read from the provider."""
        for user, text in ((self.user, self.words), ("bob", "Fine")):
            self.file.upload(self.rows(user, text), name=f"{user}.jsonl")
            self.draft.upload([self.span(f"{user}-draft", text, user_id=user, session_id=f"{user}-draft")])
            lines = [
                "session_id,user_id,role,content",
                f"{user}-chat,{user},user,{text}",
                f"{user}-chat,{user},agent,Hi",
            ]
            self.chat.upload("\n".join(lines).encode(), name=f"export_{user}-chat 2.csv")
            self.push(user, text, 1 if user == "bob" else 2)
            tool = {"tool_name": "find", "tool_data": {"input": text, "output": text}}
            uses = [{"kind": "profile", "learning_id": user}, {"kind": "agent_playbook", "learning_id": "brief"}]
            reply = {"tools_used": [tool], "shadow_content": text, "retrieved_learnings": uses}
            publish(self.api, user, f"{user}-sent", text, reply, request_id=user, source=user)
            described = [{"kind": use["kind"], "id": use["learning_id"], "text": "Be brief."} for use in uses]
            described[0] |= {"title": text, "text": text}
            assert self.api.put("/api/learnings", {"learnings": described}).status_code == 200

    def span(self, id, text, *, parent=None, **metadata):
        place = {"root_span_id": parent, "span_parents": [parent], "span_attributes": {"name": "llm"}} if parent else {}
        return row(id, input=text, metadata=metadata, created=to_iso(self.now - HOUR), **place)

    def rows(self, user, text):
        spans = [
            self.span(f"{user}-turn", text, user_id=user, session_id=f"{user}-file"),
            self.span(f"{user}-child", text, parent=f"{user}-turn"),
            self.span(f"{user}-no-session", text, user_id=user),
            self.span(f"{user}-its-child", text, parent=f"{user}-no-session"),
            self.span(f"{user}-no-user", text, session_id=f"{user}-file"),
            self.span(f"{user}-other-key", text, extra={"acct": user}),
            self.span(f"{user}-no-reply", text, user_id=user, session_id=f"{user}-held") | {"output": None},
            self.span(f"{user}-no-rule", text, user_id=user) | {"span_attributes": {"name": "cron"}},
        ]
        broken = json.dumps(self.span(f"{user}-broken", text, user_id=user))[:-30]
        return "\n".join([*map(json.dumps, spans), broken, json.dumps(spans[0]), ""]).encode()

    def push(self, user, text, number):
        """A child before its root, as exporters send them."""
        ids = {"user.id": user, "session.id": f"{user}-pushed"}
        for own, parent, name, attributes in ((2, f"{1:016x}", "llm", {}), (1, "", "turn", ids)):
            attributes = attributes | {"input.value": text, "output.value": "Hi"}
            span = {
                "traceId": f"{number:032x}",
                "spanId": f"{own:016x}",
                "parentSpanId": parent,
                "name": name,
                "startTimeUnixNano": str((self.now - HOUR) * 10**9),
                "endTimeUnixNano": str((self.now - HOUR + 1) * 10**9),
                "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()],
            }
            headers = {"Authorization": f"Bearer {TOKEN}"}
            path = self.pushed.stream["ingest_path"]
            assert self.client.post(path, request_body([span]), "application/json", headers=headers).status_code == 200

    def derive(self, allow, model):
        """All that is made of stored sessions."""
        project, words = self.project, self.words
        run_due_work()
        reported = {
            "session_id": f"{self.user}-chat",
            "is_success": False,
            "failure_type": words,
            "failure_reason": words,
        }
        assert self.api.post("/api/evaluations/results", {"results": [reported]}).status_code == 200
        hers = Session.objects.get(session_id=f"{self.user}-sent")
        store_themes(project.pk, {Failure(hers.outcome.pk, day_of(self.now), words): Named(words, words)})
        label_by_hand(hers, reviewer="member", answer="failure")
        start_job(project.pk, from_ts=self.now - DAY, to_ts=self.now + DAY)
        profile = Learning.objects.get(learning_id=self.user)
        project.incidents.create(kind="harmful_rule", subject=profile.pk, title=words, opened_at=self.now)
        channel = create_channel(project, type="webhook", address=f"{allow(model).url}/hook", kinds=[])
        for due_at in (None, self.now + 9 * DAY):
            channel.deliveries.create(notice={"kind": "harmful_rule", "title": f"The rule “{words}”"}, due_at=due_at)
        run_due_work()
        refresh_rollups(project.pk)

    @property
    def sources(self):
        return self.file, self.chat, self.pushed, self.pulled, self.draft


@pytest.fixture
def world(api, client, project, braintrust, model, allow, clock, request):
    world = World(api, client, project, braintrust, model, request.param)
    clock.shift(HOUR)
    world.derive(allow, model)
    tables = {"conversations": "session turn message learning", "streams": "inboxrecord sample upload"}
    tables |= {"evaluation": "verdict judgecall shadowcomparison learningverdict rollup", "insights": "theme"}
    tables |= {"operations": "incident delivery", "search": "entry", "mappings": "mappingrevision"}
    expected = {f"{app}_{name}" for app, names in tables.items() for name in names.split()}
    if connection.vendor == "sqlite":
        expected |= {"search_index_data", Path(connection.settings_dict["NAME"]).name}
    assert {place.removesuffix("-wal") for place in places_with(world.marker)} >= expected
    return world


@pytest.mark.parametrize("world", ["vjxkwpyfb"], indirect=True)
def test_an_erased_user_is_in_no_table_or_file_and_never_comes_back(world, api, project, later):
    elsewhere = create_project(name="Other")
    bobs = {(user, session) for user, session in sessions(project) if user == "bob"}
    verdicts = list(Verdict.objects.filter(session__user_id="bob").order_by("pk").values())
    counts = [source.counts() for source in world.sources]
    assert counts[0] == {"imported": 2, "held": 10, "excluded": 6}

    receipt = erase(api, user_id=world.user)

    assert (receipt["sessions"], receipt["messages"]) == (5, 10)
    assert places_with(world.marker) == set()
    assert sessions(project) == bobs and len(bobs) == 5
    assert {upload.name for upload in Upload.objects.all()} == {
        "(erased)",
        "bob.jsonl",
        "export_bob-chat 2.csv",
        "rows.jsonl",
    }
    assert list(Verdict.objects.order_by("pk").values()) == verdicts
    halved = [{state: count // 2 for state, count in each.items()} for each in counts]
    assert [source.counts() for source in world.sources] == halved
    assert world.file.status()["counts"]["messages"] == 2
    assert set(Learning.objects.values_list("learning_id", flat=True)) == {"bob", "brief"}
    figures = overview(api, world.now - 3 * DAY, world.now + 3 * DAY)["hero"]
    assert figures["regular_success_rate_pp"] == 100
    assert len(api.get("/api/sessions", {"q": "fine"}).json()["results"]) == 5

    world.send()
    second = Source(api, world.provider.connection_body).activate(mapping())
    for source in (world.file, world.pulled):
        source.change("POST", "reimport")
    later(world.pulled, HOUR)
    assert [len(each.sample()["records"]) for each in (world.pulled, world.draft)] == [2, 1]

    assert places_with(world.marker) == set()
    assert sessions(project) == bobs and second.counts() == {"replayed": 1, "excluded": 1}
    assert publish(api_client(elsewhere), world.user, "s")["success"]


@pytest.mark.parametrize("world", ["wbfypkxjv"], indirect=True)
def test_what_has_expired_is_in_no_table_or_file_and_never_comes_back(world, api, project, clock):
    assert api.patch(SETTINGS, {"retention_days": 2, "confirm": True}).status_code == 200
    run_due_work()
    assert len(sessions(project)) == 10

    clock.shift(4 * DAY)
    publish(api, "carol", "new")
    run_due_work()

    assert places_with(world.marker) == set()
    assert sessions(project) == {("carol", "new")}
    assert [source.counts() for source in world.sources] == [{}] * 5

    world.push(world.user, world.words, 3)
    upload = world.file.upload([world.span("again", world.words, user_id="u", session_id="s")]).json()
    run_due_work()

    assert places_with(world.marker) == set()
    assert "older than the project retains" in json.dumps(upload)
