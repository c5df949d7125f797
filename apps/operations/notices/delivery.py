import logging
import time

import msgspec
from django.db import transaction
from django.urls import reverse

from apps.core.background import wake
from apps.core.leases import claim, holding, unleased
from apps.core.times import HOUR, MINUTE
from apps.operations.models import TEST, Channel, Delivery
from apps.operations.notices import mail, webhook
from apps.operations.notices.notice import Notice, Undelivered
from apps.projects.models import Project

logger = logging.getLogger(__name__)

RETRY_SECONDS = (MINUTE, 5 * MINUTE, 30 * MINUTE, 2 * HOUR, 6 * HOUR)

_OUTCOME = ["attempts", "due_at", "tried_at", "error"]


def channels_for(project: Project, kind: str) -> list[int]:
    return [pk for pk, kinds in project.channels.values_list("pk", "kinds") if kind in kinds]


def announce(project: Project, notice: Notice) -> None:
    """Call in the transaction that stores the notice's cause."""
    for channel_id in channels_for(project, notice.kind):
        Delivery.objects.create(channel_id=channel_id, notice=msgspec.to_builtins(notice), due_at=time.time())
        wake()


def due_deliveries() -> list[int]:
    due = Delivery.objects.filter(unleased(), due_at__lte=time.time())
    return list(due.order_by("due_at").values_list("pk", flat=True)[:100])


def deliver(delivery_id: int) -> None:
    if not (lease := claim(Delivery.objects.filter(due_at__lte=time.time()), delivery_id)):
        return
    with holding(lease):
        for delivery in Delivery.objects.select_related("channel__project").filter(pk=delivery_id):
            if _attempt(delivery) and delivery.attempts <= len(RETRY_SECONDS):
                delivery.due_at = time.time() + RETRY_SECONDS[delivery.attempts - 1]
            with transaction.atomic():
                lease.fence()
                delivery.save(update_fields=_OUTCOME)


def send_test(channel: Channel) -> Delivery:
    """One try, while the caller waits."""
    path = reverse("alerts", args=[channel.project.slug])
    notice = Notice(TEST, "A test from Turnlight", ["This channel works. Nothing is wrong."], path)
    delivery = Delivery.objects.create(channel=channel, notice=msgspec.to_builtins(notice))
    _attempt(delivery)
    Delivery.objects.filter(pk=delivery.pk).update(**{name: getattr(delivery, name) for name in _OUTCOME})
    return delivery


def _attempt(delivery: Delivery) -> bool:
    """Sets `_OUTCOME`, without saving. Returns whether another try could go better."""
    delivery.attempts, delivery.tried_at, delivery.due_at, delivery.error = delivery.attempts + 1, time.time(), None, ""
    send = mail.send if delivery.channel.type == Channel.Type.EMAIL else webhook.post
    try:
        send(delivery, msgspec.convert(delivery.notice, Notice))
    except Undelivered as failure:
        delivery.error = str(failure)
        return failure.may_pass
    except Exception as error:
        # It counts as a try, so that it cannot go on for ever. Its message may hold the URL.
        delivery.error = f"Turnlight failed while sending ({type(error).__name__})."
        logger.error("%s: %s", delivery.channel, delivery.error)
        return True
    return False
