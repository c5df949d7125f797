import smtplib

from django.conf import settings
from django.core.mail import EmailMessage

from apps.operations.models import Delivery
from apps.operations.notices.notice import Notice, Undelivered

NO_MAIL_SERVER = "No mail server is set, so e-mail cannot be sent. Set EMAIL_URL and restart Turnlight."


def send(delivery: Delivery, notice: Notice) -> None:
    if not settings.TURNLIGHT_SENDS_MAIL:
        raise Undelivered(NO_MAIL_SERVER, may_pass=True)
    channel = delivery.channel
    # A mail reader would decode =?...?= in a name as if we had encoded it.
    subject = notice.heading(channel.project).replace("=?", "=\N{ZERO WIDTH SPACE}?")
    headers = {"Message-ID": f"<{delivery.uuid}@turnlight>", "Auto-Submitted": "auto-generated"}
    try:
        EmailMessage(subject, "\n\n".join(notice.paragraphs) + "\n", to=[channel.address], headers=headers).send()
    except smtplib.SMTPRecipientsRefused as error:
        raise _refusal("the recipient", next(iter(error.recipients.values()))[0]) from None
    except smtplib.SMTPAuthenticationError as error:
        raise _refusal("the user name or password in EMAIL_URL", error.smtp_code) from None
    except smtplib.SMTPSenderRefused as error:
        raise _refusal("the sender in TURNLIGHT_MAIL_FROM", error.smtp_code) from None
    except smtplib.SMTPResponseException as error:
        raise _refusal("the message", error.smtp_code) from None
    except OSError as error:
        message = f"The connection to the mail server failed ({type(error).__name__}). Check EMAIL_URL."
        raise Undelivered(message, may_pass=True) from None


def _refusal(what: str, code: int) -> Undelivered:
    return Undelivered(f"The mail server refused {what} ({code}).", may_pass=code < 500)
