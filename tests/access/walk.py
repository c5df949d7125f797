"""Sends every kind of caller to every route, and lists what any of them got that they should not have."""

import json
import re
from contextlib import contextmanager
from io import BytesIO
from itertools import product
from urllib.parse import urlencode, urljoin, urlsplit

from django.contrib.auth.models import Permission, User
from django.db import transaction
from django.test import Client
from django.urls import resolve

from apps.projects.access import needs_of
from apps.projects.models import Role
from apps.projects.services import create_key, find_key, revoke_key
from tests.access.policy import LIMITED_KEYS, PUBLIC, PUSH, SIGNED_IN, least_role
from tests.access.routes import METHODS, body_for, names_an_object
from tests.access.world import stored_rows
from tests.portal.pages import Page

PAGE = "p/<slug:project>/"


class Caller:
    def __init__(self, name, *, user=None, key=None):
        self.name = name
        self.client = Client(raise_request_exception=False, headers={"Authorization": f"Bearer {key}"} if key else {})
        if user:
            self.client.force_login(user)

    def call(self, method, path, body=None):
        if path.endswith("/files") and method == "POST":
            return self.client.post(path, {"file": BytesIO(b"{}")})
        if method in ("GET", "HEAD"):
            return self.client.generic(method, path)
        if path.startswith(("/api/", "/otlp/")):
            return self.client.generic(method, path, json.dumps(body or {}), "application/json")
        return self.client.generic(method, path, urlencode(body or {"a": 1}), "application/x-www-form-urlencoded")


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


class Walk:
    """`ours` is the project under attack, and `our_rows` the database before `theirs` was added to it."""

    def __init__(self, ours, theirs, our_rows):
        self.ours, self.theirs = ours, theirs
        self.holes, self.requests = [], 0
        self.anonymous = Caller("an anonymous caller")
        self.people = {role: Caller(f"our {role}", user=user) for role, user in ours.people.items()}
        self.keys = {scope: Caller(f"our {scope} key", key=key) for scope, key in ours.keys.items()}
        self.outsider = Caller("their owner", user=theirs.people["owner"])
        self.their_key = Caller("their key", key=theirs.keys["full"])
        self.exporter = Caller("our exporter's token", key=ours.token)
        revoke_key(find_key(revoked := create_key(ours.project, name="Revoked")))
        self.revoked = Caller("a revoked key", key=revoked)
        staff = User.objects.create_user("staff", is_staff=True)
        staff.user_permissions.set(Permission.objects.all())
        self.staff = Caller("staff with every permission", user=staff)
        self.our_rows = our_rows & stored_rows()

    def over(self, routes):
        self.holes = []
        before = stored_rows()
        for route in routes:
            self._route(route)
        if changed := {table for table, _ in before ^ stored_rows()}:
            self.holes.append(f"refused callers changed {sorted(changed)}")
        return self.holes

    def _route(self, route):
        if route.pattern in PUBLIC:
            for method in METHODS if route.pattern != "api/schema" else ["GET"]:
                self._expect(self.anonymous, method, PUBLIC[route.pattern], range(500))
        elif route.pattern in SIGNED_IN:
            self._signed_in(route)
        elif route.pattern == PUSH:
            self._push(route)
        elif route.pattern.startswith(PAGE):
            self._page(route)
        elif route.pattern.startswith("api/"):
            self._api(route)
        elif route.pattern.startswith("admin/"):
            self._admin(route)
        else:
            self.holes.append(f"nobody has said who may call {route.pattern}")

    def _expect(self, caller, method, path, statuses, *, body=None, may_read=False, to=""):
        self.requests += 1
        response, who = caller.call(method, path, body), f"{caller.name}: {method} {path}"
        text = response.getvalue().decode() + response.get("Location", "")
        if response.status_code not in statuses or (response.status_code == 302 and not response.url.startswith(to)):
            self.holes.append(f"{who} answered {response.status_code}")
        # An answer may repeat an id that the request itself gave.
        told = text.replace(self.ours.session_id, "") if self.ours.session_id in str(body) else text
        if not may_read and self.ours.mark in told:
            self.holes.append(f"{who} showed our text")
        if any(secret in text for secret in self.ours.secrets):
            self.holes.append(f"{who} showed a secret")
        return response

    def _our_path(self, route):
        return route.path(self.ours.slug, [self.ours.ids[slot] for slot in route.slots])

    def _signed_in(self, route):
        for method in METHODS:
            self._expect(self.anonymous, method, f"/{route.pattern}", (302, 405), to="/login")
            self._expect(self.outsider, method, f"/{route.pattern}", (200, 302, 405), to="/p/theirs/")
        if route.pattern == "projects/new":
            self._expect(self.people["editor"], "POST", "/projects/new", [403], body={"name": "Mine"})

    def _push(self, route):
        path = self._our_path(route)
        strangers = (self.anonymous, self.people["owner"], self.their_key, self.revoked, *self.keys.values())
        for caller, method in product((*strangers, Caller("their token", key=self.theirs.token)), METHODS):
            self._expect(caller, method, path, (401, 405))
        self._expect(self.exporter, "POST", path, [200])

    def _admin(self, route):
        """Its object pages are all guarded before they look an id up, so each table's first row stands for the rest."""
        model_admin = getattr(route.view, "model_admin", None)
        row = model_admin and model_admin.model._default_manager.values_list("pk", flat=True).first()
        path = "/" + re.sub(r"\^?\(\?P<app_label>(\w+).*", r"\1/", route.pattern)
        path = re.sub(r"\(\?P<url>.*|<[^>]+>", str(row or 1), path)
        assert resolve(path).func is route.view or not model_admin, path
        to = "/admin/" if "logout" in path else "/admin/login/"
        for caller, method in ((self.anonymous, "GET"), (self.staff, "GET"), (self.staff, "POST")):
            self._expect(caller, method, path, [302], to=to)

    def _page(self, route):
        path, body, name = self._our_path(route), body_for(route, self.ours), route.pattern.removeprefix(PAGE)
        for method in METHODS:
            self._expect(self.anonymous, method, path, (302, 405), body=body, to="/login")
            self._expect(self.outsider, method, path, (404, 405), body=body)
            least = least_role(name, method)
            for role in Role.values[: Role.values.index(least)]:
                self._expect(self.people[role], method, path, (403, 405), body=body, may_read=True)
            if method == "GET":
                self._shows_only_what_works(least, path)
        for method in ("GET", "POST"):
            self._expect(self.keys["full"], method, path, (302, 405), body=body, to="/login")
        self._across_projects(route, self.outsider, self.people["owner"], ("GET", "POST"))

    def _shows_only_what_works(self, role, path):
        """To the least role that may open the page. Whatever a viewer opens must also leave the database as it was."""
        with undone() if role != "viewer" else transaction.atomic():
            response = self._expect(self.people[role], "GET", path, (200, 302, 405), may_read=True)
        if response.status_code == 200 and "html" in response["Content-Type"]:
            self.holes += [f"our {role} is offered {each} on {path}" for each in unusable(response, path, role)]

    def _api(self, route):
        path, body = self._our_path(route), body_for(route, self.ours)
        methods = [method for method in METHODS if route.handles(method)]
        for method in METHODS:
            self._expect(self.anonymous, method, path, [401], body=body)
            if (method, route.pattern) not in LIMITED_KEYS:
                self._expect(self.keys["limited"], method, path, [403], body=body)
        for method in methods:
            if (method, route.pattern) in LIMITED_KEYS:
                with undone():
                    self._expect(self.keys["limited"], method, path, (200, 422), body=body)
            elif method != "OPTIONS":
                for caller in (self.people["owner"], self.revoked, self.exporter):
                    self._expect(caller, method, path, [401], body=body)
        methods = [method for method in methods if method not in ("HEAD", "OPTIONS")]
        self._across_projects(route, self.their_key, self.keys["full"], methods)

    def _across_projects(self, route, outsider, insider, methods):
        """The outsider comes in through their own project, with every mix of their ids and ours."""
        ours, theirs, slots = self.ours, self.theirs, route.slots
        our_body = body_for(route, ours)
        for method in methods:
            for owners in product((ours, theirs), repeat=len(slots)):
                path = route.path(theirs.slug, [world.ids[slot] for world, slot in zip(owners, slots, strict=True)])
                if ours in owners:
                    self._expect(outsider, method, path, (404, 405), body=our_body)
                elif not slots or names_an_object(our_body):
                    self._in_their_own_project(outsider, method, path, our_body)
            if slots or names_an_object(our_body):
                # Without this, a 404 could mean that the id or the body was wrong.
                with undone():
                    usable = set(range(200, 500)) - {401, 403, 404}
                    self._expect(insider, method, self._our_path(route), usable, body=our_body, may_read=True)

    def _in_their_own_project(self, outsider, method, path, body):
        names_ours = method != "GET" and names_an_object(body) and path.startswith("/api/")
        with undone():
            response = self._expect(outsider, method, path, [404] if names_ours else range(500), body=body)
            if method != "GET" and response.status_code < 400 and (lost := self.our_rows - stored_rows()):
                self.holes.append(f"{outsider.name}: {method} {path} changed {sorted({table for table, _ in lost})}")


class _Tags(Page):
    def handle_endtag(self, tag):
        self._open.clear()


def unusable(response, path, role):
    """The links and forms of a page that this role would be refused."""
    for element in _Tags(response).elements:
        writes = element["hx-post"] or element["method"].lower() == "post"
        targets = [element[name] for name in ("href", "action", "hx-get", "hx-post") if element[name]]
        for target in targets or ([path] if writes else []):
            if (target := urlsplit(urljoin(path, target)).path).startswith("/p/"):
                needs = needs_of(resolve(target).func)
                if not Role(role).covers(needs.write if writes else needs.read):
                    yield target
            elif target.startswith("/admin") or (target == "/projects/new" and role != "owner"):
                yield target
