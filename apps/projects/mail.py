"""Mail that carries a secret link."""

import logging
from typing import Any

from django.conf import settings
from django.core.mail import EmailMessage
from django.template.loader import render_to_string

logger = logging.getLogger(__name__)


def can_mail_links() -> bool:
    """A mailed link is built from the operator's setting alone, since anyone can choose a request's Host header."""
    return bool(settings.TURNLIGHT_SENDS_MAIL and settings.TURNLIGHT_PUBLIC_URL)


def mail_link(to: str, subject: str, template: str, path: str, context: dict[str, Any]) -> bool:
    """Whether the mail server took it."""
    body = render_to_string(template, {"link": settings.TURNLIGHT_PUBLIC_URL + path, **context})
    try:
        EmailMessage(subject, body, to=[to], headers={"Auto-Submitted": "auto-generated"}).send()
    except (OSError, ValueError) as error:
        logger.warning("“%s” was not sent (%s). Check EMAIL_URL.", subject, type(error).__name__)
        return False
    return True
