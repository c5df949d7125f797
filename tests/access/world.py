"""A project with one of everything that a URL can name. Its every text holds a mark, by which a leak is seen."""

import time

from django.apps import apps
from django.contrib.auth.models import User
from django.db import connection

from apps.conversations.models import Learning, Message, Session
from apps.core.background import run_due_work
from apps.evaluation.configuration import update_settings
from apps.evaluation.judging.jobs import start_job
from apps.operations.notices.channels import create_channel
from apps.privacy.models import Erasure
from apps.projects.services import add_member, create_key, create_project, find_key
from apps.projects.team.invitations import invite
from apps.reviews.queue import label_by_hand
from apps.streams.models import InboxRecord, Sample, State
from tests.conftest import api_client
from tests.evaluation.data import rule, store, turn
from tests.sources import Source, add_turn, mapping


class World:
    def __init__(self, slug, mark, provider):
        self.slug, self.mark, self.now = slug, mark, int(time.time())
        self.people = {role: User.objects.create_user(f"{mark}-{role}") for role in ("owner", "editor", "viewer")}
        self.project = project = create_project(name=slug, owner=self.people["owner"])
        project.name = f"{mark} project"
        project.save()
        add_member(project, self.people["editor"], "editor")
        member = add_member(project, self.people["viewer"], "viewer")
        self.keys = {scope: create_key(project, name=mark, scope=scope) for scope in ("full", "limited")}
        self.link = invite(project, email=f"{mark}@example.com", role="owner", sender=self.people["owner"])
        update_settings(project.pk, agent_description=mark)

        api, self.session_id, self.token = api_client(project), f"{mark}-session", f"token-of-{slug}-exporter"
        add_turn(provider, f"{mark}-kept", self.now - 7_200, session=self.session_id, user=mark)
        add_turn(provider, f"{mark}-held", self.now - 7_200, session=None, user=mark)
        source = Source(api, provider.connection_body | {"name": mark}).activate(mapping())
        files = Source(api, {"provider": "file", "name": mark})
        pushed = Source(api, {"provider": "otel", "name": mark, "api_key": self.token})
        store(project, turn(f"{mark}-taught", self.now - 7_200, mark, user=mark, learnings=(rule(mark, text=mark),)))
        run_due_work()
        session = Session.objects.get(project=project, session_id=self.session_id)
        channel = create_channel(project, type="webhook", address=f"{provider.url}/{mark}-hook", kinds=[])
        project.incidents.create(kind="spent_budget", title=mark, opened_at=self.now)

        self.secrets = [*self.keys.values(), self.token, self.link, channel.secret, channel.address]
        self.secrets += [provider.connection_body["api_key"], *project.api_keys.values_list("key_hash", flat=True)]
        label_by_hand(session, reviewer=mark, answer="failure")
        self.revision = source.status()["revision"]
        self.ids = {
            "call": session.judge_calls.first().pk,
            "channel": channel.pk,
            "connection": source.connection["id"],
            "erasure": project.erasures.create(subject="user", step=Erasure.Step.COMPLETE, created_at=self.now).pk,
            "files": files.stream["id"],
            "invitation": project.invitations.get().pk,
            "job": start_job(project.pk, from_ts=0, to_ts=self.now).pk,
            "key": find_key(self.keys["limited"]).pk,
            "label": api.post("/api/reviews/next", {"reviewer": "reviewer"}).json()["label_id"],
            "learning": Learning.objects.get(project=project).pk,
            "member": member.pk,
            "message": Message.objects.filter(session=session).first().pk,
            "pushed": pushed.stream["id"],
            "record": InboxRecord.objects.get(stream=source.stream["id"], state=State.HELD).pk,
            "sample": Sample.objects.filter(stream=source.stream["id"]).last().pk,
            "session": session.pk,
            "stream": source.stream["id"],
            "turn": session.turns.get().pk,
        }


def stored_rows():
    """Every row of every table, except browsers' sessions."""
    rows = set()
    with connection.cursor() as cursor:
        for model in apps.get_models(include_auto_created=True):
            if (table := model._meta.db_table) != "django_session" and model._meta.managed:
                cursor.execute(f"SELECT * FROM {table}")
                rows |= {(table, repr(row)) for row in cursor.fetchall()}
    return rows
