import json
import sys
import time
from io import StringIO

from django.core.management import call_command
from django.test import Client

from apps.projects.models import ApiKey
from tests.admin.conftest import provider  # noqa: F401
from tests.portal.test_judge_settings import filled
from tests.projects.conftest import MEMBERS, PASSWORD, link_in
from tests.sources import Source, add_turn, mapping, row

PRIVATE = "what-a-customer-said"


def log(api, **query):
    """Oldest first, without what the fixtures did."""
    return api.get("/api/audit", query).json()["entries"][::-1][0 if query else 2 :]


def column(entries, *names):
    return [tuple(entry[name] for name in names) if names[1:] else entry[names[0]] for entry in entries]


def test_a_sources_whole_life_is_recorded_without_its_key_or_its_data(api, provider):  # noqa: F811
    add_turn(provider, "first", time.time() - 7_200, user=PRIVATE)
    filters = [{"path": "metadata.user_id", "op": "eq", "values": [PRIVATE]}]
    source = Source(api, provider.connection_body, filters=filters).activate(mapping())
    source.operate("pause")
    assert source.refusal("POST", f"{source.path}/operations", {"revision": 99, "action": "resume"})[0] == 409
    source.operate("resume")
    source.change("PUT", "active-mapping", mapping_revision=source.validate(mapping(version=1)))
    source.change("PUT", "traffic-filters", stream_revision=source.status()["stream_revision"], filters=[])
    source.change("POST", "reimport")
    keys = {name: provider.connection_body[name] for name in ("api_key", "public_key")}
    source.call("PUT", f"{source.connection_path}/credentials", {"revision": 2, **keys})
    source.call("DELETE", source.connection_path, {"revision": 3, "lifecycle_revision": source.status()["revision"]})

    entries = log(api)

    assert column(entries, "action") == [
        *("source.connected", "source.traffic_chosen", "mapping.saved", "mapping.validated", "source.activated"),
        *("source.paused", "source.resumed", "mapping.saved", "mapping.validated", "mapping.put_in_use"),
        *("source.filters_changed", "source.reimport_started", "source.credentials_replaced", "source.deleted"),
    ]
    assert set(column(entries, "actor", "via", "subject")) == {(str(ApiKey.objects.get()), "api", "Source")}
    assert not any(hidden in json.dumps(entries) for hidden in (PRIVATE, *keys.values()))


def test_the_judge_is_recorded_without_its_key_or_its_rubric(api, portal, project, allow, provider):  # noqa: F811
    model = {"address": f"{provider.url}/{PRIVATE}/v1", "name": "small", "new_key": "the-models-key"}
    portal.post("/p/support/judge", filled(project, **model, success_definition=PRIVATE))
    portal.post("/p/support/judge", filled(project))
    api.post("/api/update_config", {"eval_concurrency_limit": 3})

    assert column(log(api), "action", "via", "details") == [
        ("judge.model_changed", "portal", {"host": provider.host, "name": "small", "key": "replaced"}),
        ("judge.settings_changed", "portal", {"success_definition": "changed"}),
        ("judge.settings_changed", "api", {"concurrency_limit": 3}),
    ]


def test_members_and_keys_are_recorded_by_every_way_in(api, portal, project, admin_client, monkeypatch):
    link = link_in(portal.post(MEMBERS, {"email": "ana@example.com", "role": "viewer"}).text)
    Client().post(link, {"username": "ana", "password": PASSWORD})
    ana = project.members.get(user__username="ana")
    admin_client.post("/admin/projects/member/", {"action": "make_editor", "_selected_action": ana.pk})
    admin_client.post(f"/admin/auth/user/{ana.user_id}/change/", {"username": "ana"})
    portal.post(f"{MEMBERS}/{ana.pk}/remove")
    admin_client.post("/admin/projects/member/add/", {"user": ana.user_id, "project": project.pk, "role": "owner"})
    monkeypatch.setattr(sys, "argv", ["turnlight", "createkey"])
    call_command("createkey", stdout=StringIO(), stderr=StringIO())
    key = project.api_keys.first()
    for _ in range(2):
        portal.post(f"/p/support/keys/{key.pk}/revoke")

    assert column(log(api), "actor", "via", "action", "subject", "details") == [
        ("member", "portal", "member.invited", "ana@example.com", {"role": "viewer"}),
        ("ana", "portal", "member.added", "ana", {"role": "viewer", "invited_as": "ana@example.com"}),
        ("admin", "admin", "member.role_changed", "ana", {"role": "editor", "was": "viewer"}),
        ("admin", "admin", "member.account_changed", "ana", {"is_active": False}),
        ("member", "portal", "member.removed", "ana", {"was": "editor"}),
        ("admin", "admin", "member.added", "ana", {"role": "owner"}),
        ("turnlight createkey", "command", "key.created", str(key), {"scope": "full"}),
        ("member", "portal", "key.revoked", str(key), {}),
    ]


def test_an_import_from_the_command_line_is_recorded(api, tmp_path):
    (path := tmp_path / "rows.jsonl").write_text(json.dumps(row("a")))

    call_command("import", str(path), stdout=StringIO(), stderr=StringIO())

    assert column(log(api, action="source."), "via", "action")[-1] == ("command", "source.activated")


def test_the_log_is_paged_filtered_and_shown_as_text(api, portal):
    Source(api, {"provider": "file", "name": "<img src=x>"})

    first = api.get("/api/audit", {"limit": 3}).json()
    rest = api.get("/api/audit", {"limit": 3, "before": first["next_before"]}).json()
    page = portal.get("/p/support/audit", {"kind": "source"}).text

    assert (len(first["entries"]), column(rest["entries"], "action"), rest["next_before"]) == (
        3,
        ["project.created"],
        None,
    )
    assert ("Source connected" in page, "Key created" in page, "<img src=x>" in page) == (True, False, False)
