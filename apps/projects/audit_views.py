"""The audit log, as a page and as a route."""

from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe
from rest_framework import serializers

from apps.projects.access import needs, project_page
from apps.projects.models import AuditEntry, Project, Role
from apps.projects.routes import NewestFirst, endpoint, newest_first

PER_PAGE = 50


@require_safe
@project_page
@needs(Role.OWNER)
def audit_log(request: HttpRequest, project: Project) -> HttpResponse:
    entries = project.audit_entries.all()
    actions = entries.order_by("action").values_list("action", flat=True).distinct()
    kinds = list(dict.fromkeys(action.partition(".")[0] for action in actions))
    if (kind := request.GET.get("kind")) in kinds:
        entries = entries.filter(action__startswith=f"{kind}.")
    page = Paginator(entries, PER_PAGE).get_page(request.GET.get("page"))
    return render(request, "projects/audit.html", {"page": page, "kinds": kinds, "chosen": kind})


class AuditQuery(NewestFirst):
    action = serializers.CharField(default="", max_length=60, help_text="An action or its beginning, such as `key.`.")


class AuditEntryAnswer(serializers.Serializer):
    id = serializers.IntegerField()
    created_at = serializers.DateTimeField()
    actor = serializers.CharField(help_text="A username, a key's name and prefix, or a command.")
    via = serializers.ChoiceField(AuditEntry.Via.choices)
    action = serializers.CharField()
    subject = serializers.CharField()
    details = serializers.DictField()


class AuditList(serializers.Serializer):
    entries = AuditEntryAnswer(many=True)
    next_before = serializers.IntegerField(allow_null=True)


@endpoint(tag="Audit log", query=AuditQuery, answer=AuditList)
def list_audit_entries(project: Project, action: str, **paging: int) -> dict[str, Any]:
    """Changes to sources, mappings, the judge, keys, members and privacy, newest first."""
    entries, next_before = newest_first(project.audit_entries.filter(action__startswith=action), **paging)
    return {"entries": AuditEntryAnswer(entries, many=True).data, "next_before": next_before}
