from rest_framework import serializers

from apps.operations.api import TAG
from apps.operations.notices.notice import Notice
from apps.portal.alerts.digest import compose_digest
from apps.projects.models import Project
from apps.projects.routes import endpoint


class DigestAnswer(serializers.Serializer):
    title = serializers.CharField()
    lines = serializers.ListField(child=serializers.CharField())
    path = serializers.CharField(help_text="Of the dashboard for that week.")
    facts = serializers.DictField(help_text="`from`, `to`, `success` and `success_before`. An unknown rate is null.")


@endpoint(tag=TAG, answer=DigestAnswer)
def preview_digest(project: Project) -> Notice:
    """Last week's digest, from today's figures. Nothing is sent."""
    return compose_digest(project)
