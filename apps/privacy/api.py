from typing import Any

from django.db import transaction
from rest_framework import serializers

from apps.conversations.turns import MAX_ID_LENGTH
from apps.core.serializers import StrictBooleanField, StrictCharField, StrictIntegerField, StrictSerializer
from apps.privacy import erasure, policy
from apps.privacy.extent import Extent
from apps.privacy.models import Erasure, get_erasure
from apps.projects.models import Project
from apps.projects.routes import NewestFirst, endpoint, newest_first

TAG = "Privacy"


class PrivacySettings(serializers.Serializer):
    masking = serializers.BooleanField(help_text="Private values are hidden before text goes to a model.")
    retention_days = serializers.IntegerField(allow_null=True, help_text="Null keeps everything.")


class PrivacyChange(StrictSerializer):
    masking = StrictBooleanField(required=False)
    retention_days = StrictIntegerField(
        min_value=1, max_value=policy.MAX_RETENTION_DAYS, allow_null=True, required=False
    )
    confirm = StrictBooleanField(default=False, help_text="Needed to turn retention on, or to shorten it.")


class RetentionQuery(serializers.Serializer):
    days = serializers.IntegerField(min_value=1, max_value=policy.MAX_RETENTION_DAYS)


def _id(help_text: str) -> StrictCharField:
    # A blank session id taken for none would erase the whole user.
    return StrictCharField(min_length=1, max_length=MAX_ID_LENGTH, required=False, help_text=help_text)


class ErasedIds(StrictSerializer):
    user_id = _id("Alone: all that is this user's.")
    session_id = _id("Alone: every session of this id, whoever's it is.")


class ExtentAnswer(serializers.Serializer):
    sessions = serializers.IntegerField()
    messages = serializers.IntegerField()
    verdicts = serializers.IntegerField()
    imported_records = serializers.IntegerField(help_text="Those that made a turn. Held ones and other spans go too.")


class ErasureAnswer(serializers.Serializer):
    id = serializers.IntegerField()
    subject = serializers.CharField(help_text="`user` or `session`.")
    status = serializers.CharField(help_text="`running`, or `complete` once no table holds a copy.")
    sessions = serializers.IntegerField(help_text="Deleted so far.")
    messages = serializers.IntegerField()
    created_at = serializers.FloatField()
    finished_at = serializers.FloatField(allow_null=True)


class ErasureList(serializers.Serializer):
    erasures = ErasureAnswer(many=True)
    next_before = serializers.IntegerField(allow_null=True)


class ErasureLifted(serializers.Serializer):
    lifted = serializers.BooleanField()


@endpoint(tag=TAG, answer=PrivacySettings)
def get_privacy_settings(project: Project) -> policy.Policy:
    """Masking is on and retention off, until they are changed."""
    return policy.policy_of(project)


@endpoint(tag=TAG, body=PrivacyChange, answer=PrivacySettings)
@transaction.atomic
def change_privacy_settings(project: Project, confirm: bool, **changes: Any) -> policy.Policy:
    """Changes those that are given. A shorter retention without `confirm` gets a 409 that counts what would go."""
    if "retention_days" in changes:
        policy.set_retention(project, changes["retention_days"], confirm=confirm)
    if "masking" in changes:
        policy.set_masking(project, changes["masking"])
    return policy.policy_of(project)


@endpoint(tag=TAG, query=RetentionQuery, answer=ExtentAnswer)
def preview_retention(project: Project, days: int) -> Extent:
    """What keeping only this many days would delete now."""
    return policy.preview_retention(project, days)


@endpoint(tag=TAG, body=ErasedIds, answer=ExtentAnswer)
def preview_erasure(project: Project, **ids: str) -> Extent:
    """Deletes nothing. The ids travel in the body, to keep them out of access logs."""
    return erasure.preview_erasure(project, **ids)


@endpoint(tag=TAG, body=ErasedIds, answer=ErasureAnswer, status=202)
def erase(project: Project, **ids: str) -> Erasure:
    """Cannot be undone. From now on nothing under these ids is stored; a worker finds and deletes every copy."""
    return erasure.erase(project, **ids)


@endpoint(tag=TAG, query=NewestFirst, answer=ErasureList)
def list_erasures(project: Project, **paging: int) -> dict[str, Any]:
    """Newest first. None says whom it erased."""
    erasures, next_before = newest_first(project.erasures.all(), **paging)
    return {"erasures": ErasureAnswer(erasures, many=True).data, "next_before": next_before}


@endpoint(tag=TAG, answer=ErasureAnswer)
def show_erasure(project: Project, id: int) -> Erasure:
    """Ask until its status is `complete`."""
    return get_erasure(project, id)


@endpoint(tag=TAG, body=ErasedIds, answer=ErasureLifted)
def lift_erasure(project: Project, **ids: str) -> dict[str, bool]:
    """Accept new conversations under the ids of an earlier erasure, as when a user comes back."""
    erasure.lift_erasure(project, **ids)
    return {"lifted": True}
