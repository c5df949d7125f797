"""Forgotten passwords. A request only leaves a row for a worker, so not even its duration gives an account away."""

from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone
from django.utils.http import urlsafe_base64_encode

from apps.core.background import wake
from apps.core.errors import TurnlightError
from apps.projects.mail import mail_link
from apps.projects.models import ResetRequest

WINDOW = timedelta(hours=1)
MOST_PER_EMAIL = 3
MOST_PER_CLIENT = 10


class TooManyRequests(TurnlightError):
    status = 429
    code = "too_many_requests"


@transaction.atomic
def request_reset(email: str, *, client: str | None) -> None:
    requests, email = ResetRequest.objects, email.lower()
    requests.filter(created_at__lt=timezone.now() - WINDOW).delete()
    if (
        requests.filter(email=email).count() >= MOST_PER_EMAIL
        or requests.filter(client=client).count() >= MOST_PER_CLIENT
    ):
        raise TooManyRequests("Too many links have been asked for. Use one that has arrived, or try again in an hour.")
    requests.create(email=email, client=client)
    wake()


def pending_requests() -> QuerySet[ResetRequest, int]:
    return ResetRequest.objects.filter(pending=True).values_list("pk", flat=True)


def send_links(request_id: int) -> None:
    """At most once: someone whose mail does not come asks again."""
    request = ResetRequest.objects.filter(pk=request_id).first()
    if not (request and ResetRequest.objects.filter(pk=request_id, pending=True).update(pending=False)):
        return
    for user in User.objects.filter(email__iexact=request.email, is_active=True):
        # A password would let an account outlive its place at the identity provider.
        if user.has_usable_password():
            context = {"username": user.username, "minutes": settings.PASSWORD_RESET_TIMEOUT // 60}
            mail_link(user.email, "Reset your Turnlight password", "registration/reset.txt", reset_path(user), context)


def reset_path(user: User) -> str:
    """Works until the password changes, the person signs in, or the time is up."""
    id = urlsafe_base64_encode(str(user.pk).encode())
    return reverse("password-choose", args=[id, default_token_generator.make_token(user)])
