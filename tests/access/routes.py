"""Every URL pattern that the resolver knows, and how to aim each at a project's real objects."""

import re
from dataclasses import dataclass

from django.urls import URLResolver, get_resolver

from tests.sources import mapping

METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")

_ARGUMENT = re.compile(r"([\w-]+)/<(?:\w+:)?(\w+)>")
_FIXED = {"action": "pause", "kind": "file"}

# What an id in a path stands for, by the word before it.
_OBJECTS = {
    "calls": "call",
    "channels": "channel",
    "connections": "connection",
    "erasures": "erasure",
    "held": "record",
    "invitations": "invitation",
    "keys": "key",
    "labels": "label",
    "learnings": "learning",
    "members": "member",
    "messages": "message",
    "otlp": "pushed",
    "records": "record",
    "regenerate": "job",
    "samples": "sample",
    "sessions": "session",
    "sources": "stream",
    "streams": "stream",
    "turns": "turn",
}


@dataclass(frozen=True)
class Route:
    pattern: str
    view: object

    @property
    def slots(self):
        """The objects that its path names."""
        found = []
        for before, name in _ARGUMENT.findall(self.pattern):
            if name != "project" and name not in _FIXED:
                assert before in _OBJECTS, f"Say in _OBJECTS what <{name}> is in {self.pattern}"
                found.append("files" if self.pattern.endswith(("/uploads", "/files")) else _OBJECTS[before])
        return found

    def path(self, slug, ids):
        ids, fixed = iter(ids), _FIXED | {"project": slug}
        return "/" + _ARGUMENT.sub(lambda match: f"{match[1]}/{fixed.get(match[2]) or next(ids)}", self.pattern)

    def handles(self, method):
        return not hasattr(self.view, "cls") or hasattr(self.view.cls, method.lower())


def all_routes(resolver=None, prefix=""):
    for entry in (resolver or get_resolver()).url_patterns:
        pattern = prefix + str(entry.pattern)
        if isinstance(entry, URLResolver):
            yield from all_routes(entry, pattern)
        else:
            yield Route(pattern, entry.callback)


def body_for(route, world):
    """One that passes validation, so that a refusal can only be about whose objects it names."""
    revision, reviewer = {"revision": world.revision}, {"reviewer": "reviewer"}
    sample = {"expected_revision": 1, "sample_id": str(world.ids["sample"])}
    seen = sample | {"sample_digest": "0" * 64}
    retry = revision | {"mapping_revision": 1, "record_ids": [str(world.ids["record"])]}
    window = {"from_ts": 0, "to_ts": world.now + 60}
    bodies = {
        "alerts/channels/<id:id>": {"kinds": []},
        "connections/<id:id>": revision,
        "/credentials": revision | {"api_key": "new"},
        "/stream": revision | {"external_project_id": "file"},
        "/activate": revision | {"mapping_revision": 1, "operation_key": "again"},
        "/active-mapping": revision | {"mapping_revision": 1},
        "/backfill-limit": revision | {"message_limit": None},
        "/history-draft": revision,
        "/mapping": {"expected_revision": 1, "definition": mapping()},
        "/mapping/initialize": sample,
        "/mapping/suggest": seen,
        "/mapping/upgrade": {"expected_revision": 1},
        "/mapping/validate": seen,
        "/operations": revision | {"action": "pause"},
        "erasures/preview": {"session_id": world.session_id},
        "/preview": sample,
        "/reimport": revision,
        "/retry": retry | {"preview_digest": "0" * 64},
        "/retry-all": revision,
        "/retry-preview": retry,
        "/samples": revision,
        "/traffic-filters": revision | {"stream_revision": 1, "filters": []},
        "/grade_on_demand": {"session_id": world.session_id, "agent_version": "v1"},
        "evaluations/results": {"results": [{"session_id": world.session_id, "is_success": False}]},
        "evaluations/regenerate": window,
        "/get_evaluation_overview": window | {"bucket": "week", "from_ts": world.now - 86_400},
        "privacy/erasures": {"session_id": world.session_id},
        "reviews/labels": reviewer | {"session": world.ids["session"], "answer": "failure"},
        "/answer": reviewer | {"answer": "failure"},
        "/undo": reviewer,
        "reviews/next": reviewer,
        "/role": {"role": "owner"},
    }
    return next((body for end, body in bodies.items() if route.pattern.endswith(end)), {})


def names_an_object(body):
    return bool(body.keys() & {"sample_id", "session", "record_ids"})
