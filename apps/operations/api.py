from typing import Any

from django.conf import settings
from rest_framework import serializers

from apps.core.serializers import StrictCharField, StrictChoiceField, StrictListField, StrictSerializer
from apps.operations.models import NOTICE_KINDS, Channel, Delivery, Kind, get_channel
from apps.operations.notices import channels, delivery
from apps.projects.models import Project
from apps.projects.routes import endpoint

TAG = "Alerts"


class IncidentQuery(serializers.Serializer):
    state = serializers.ChoiceField(["unresolved", "resolved"], required=False)
    kind = serializers.ChoiceField(Kind.choices, required=False)
    before = serializers.IntegerField(min_value=1, max_value=2**62, required=False, help_text="A `next_before`.")
    limit = serializers.IntegerField(min_value=1, max_value=200, default=50)


class IncidentAnswer(serializers.Serializer):
    id = serializers.IntegerField()
    kind = serializers.ChoiceField(Kind.choices)
    state = serializers.ChoiceField(["open", "clearing", "resolved"])
    title = serializers.CharField()
    detail = serializers.CharField()
    facts = serializers.DictField()
    path = serializers.CharField(help_text="Of the portal's page on it.")
    opened_at = serializers.FloatField()
    resolved_at = serializers.FloatField(allow_null=True)
    resolution = serializers.CharField()


class IncidentList(serializers.Serializer):
    incidents = IncidentAnswer(many=True)
    next_before = serializers.IntegerField(allow_null=True)


class DeliveryAnswer(serializers.Serializer):
    id = serializers.UUIDField(source="uuid")
    kind = serializers.CharField(source="notice.kind")
    state = serializers.ChoiceField(["sent", "retrying", "failed"])
    attempts = serializers.IntegerField()
    tried_at = serializers.FloatField()
    retry_at = serializers.FloatField(source="due_at", allow_null=True)
    error = serializers.CharField()


def _kinds(**options: Any) -> StrictListField:
    return StrictListField(child=StrictChoiceField(list(NOTICE_KINDS)), max_length=len(NOTICE_KINDS), **options)


class ChannelInput(StrictSerializer):
    type = StrictChoiceField(Channel.Type.choices)
    address = StrictCharField(max_length=channels.MAX_ADDRESS_LENGTH, help_text="An e-mail address, or a URL.")
    kinds = _kinds(default=list(NOTICE_KINDS))


class ChannelKinds(StrictSerializer):
    kinds = _kinds()


class ChannelAnswer(serializers.Serializer):
    id = serializers.IntegerField()
    type = serializers.ChoiceField(Channel.Type.choices)
    address = serializers.CharField(source="label", help_text="Of a webhook, the host and at most 4 more characters.")
    kinds = _kinds()
    last_delivery = DeliveryAnswer(allow_null=True)


class NewChannelAnswer(ChannelAnswer):
    secret = serializers.CharField(help_text="Signs a webhook's requests. Only this answer has it; empty for e-mail.")


class ChannelList(serializers.Serializer):
    channels = ChannelAnswer(many=True)
    mail_server = serializers.BooleanField(help_text="Whether the server has one. Without it, no e-mail is sent.")


class ChannelRemoved(serializers.Serializer):
    deleted = serializers.BooleanField()


@endpoint(tag=TAG, query=IncidentQuery, answer=IncidentList)
def list_incidents(project: Project, limit: int, state: str = "", kind: str = "", before: int = 0) -> dict[str, Any]:
    """Newest first."""
    wanted = {
        "kind": kind or None,
        "pk__lt": before or None,
        "resolved_at__isnull": state != "resolved" if state else None,
    }
    found = list(
        project.incidents.filter(**{k: value for k, value in wanted.items() if value is not None})[: limit + 1]
    )
    next_before = found[limit - 1].pk if len(found) > limit else None
    return {"incidents": IncidentAnswer(found[:limit], many=True).data, "next_before": next_before}


@endpoint(tag=TAG, answer=ChannelList)
def list_channels(project: Project) -> dict[str, Any]:
    """Each with how its latest notice fared."""
    found = ChannelAnswer(project.channels.all(), many=True).data
    return {"channels": found, "mail_server": settings.TURNLIGHT_SENDS_MAIL}


@endpoint(tag=TAG, body=ChannelInput, answer=NewChannelAnswer, status=201)
def create_channel(project: Project, **fields: Any) -> Channel:
    """It gets the incidents that open from now on."""
    return channels.create_channel(project, **fields)


@endpoint(tag=TAG, body=ChannelKinds, answer=ChannelAnswer)
def change_channel(project: Project, id: int, kinds: list[str]) -> Channel:
    """An empty list mutes it."""
    return channels.choose_kinds(get_channel(project, id), kinds)


@endpoint(tag=TAG, answer=ChannelRemoved)
def delete_channel(project: Project, id: int) -> dict[str, bool]:
    """Notices that it has not been sent yet go with it."""
    channels.remove_channel(get_channel(project, id))
    return {"deleted": True}


@endpoint(tag=TAG, answer=DeliveryAnswer)
def test_channel(project: Project, id: int) -> Delivery:
    """Sends a test at once, without retries. `state` and `error` say how it went."""
    return delivery.send_test(get_channel(project, id))
