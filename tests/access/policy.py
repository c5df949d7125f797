"""Who may call what, written out again apart from the code that enforces it.

A route that is named nowhere here must be a project's page, an API route or in the admin, and gets the usual rule.
"""

import re

PUBLIC = {
    "healthz": "/healthz",
    "metrics": "/metrics",
    "theme": "/theme",
    "admin": "/admin",
    "admin/login/": "/admin/login/",
    "api/schema": "/api/schema",
    "api/docs": "/api/docs",
    "^(?:api|otlp)/": "/api/unknown",
    "login": "/login",
    "login/oidc": "/login/oidc",
    "login/oidc/callback": "/login/oidc/callback",
    "logout": "/logout",
    "setup/<str:token>": "/setup/guess",
    "password/forgot": "/password/forgot",
    "password/<slug:uidb64>/<slug:token>": "/password/MQ/guess",
    "invitations/<slug:token>": "/invitations/guess",
}
SIGNED_IN = {"", "account", "projects/new"}
PUSH = "otlp/<id:id>/v1/traces"
LIMITED_KEYS = {("POST", "api/publish_interaction"), ("POST", "api/evaluations/results"), ("PUT", "api/learnings")}
OWNERS_READ = re.compile(r"keys.*|audit|members/<.*|invitations/.*|privacy.*")
OWNERS_WRITE = re.compile(rf"{OWNERS_READ.pattern}|members")
EDITORS_READ = re.compile(
    r"review/queue|regenerate|sources/(new|connections).*"
    r"|sources/<id:id>/(editor|sample|review|activate|uploads|operations.*|limit|filters|retry.*|reimport)"
)
ANYONE_WRITES = {"members/leave"}


def least_role(page, method):
    """`page` is the pattern after the project."""
    if method in ("GET", "HEAD"):
        return "owner" if OWNERS_READ.fullmatch(page) else "editor" if EDITORS_READ.fullmatch(page) else "viewer"
    return "owner" if OWNERS_WRITE.fullmatch(page) else "viewer" if page in ANYONE_WRITES else "editor"
