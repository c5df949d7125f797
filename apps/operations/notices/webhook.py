import hmac
import html
import time

import httpx2

from apps.core import jsontext
from apps.core.http import AddressRefused, http_client
from apps.operations.models import Delivery
from apps.operations.notices.notice import Notice, Undelivered

TIMEOUT_SECONDS = 10


def post(delivery: Delivery, notice: Notice) -> None:
    channel, timestamp = delivery.channel, str(int(time.time()))
    body = _body(delivery, notice)
    signature = hmac.digest(channel.secret.encode(), f"{timestamp}.".encode() + body, "sha256").hex()
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "Turnlight",
        "Turnlight-Timestamp": timestamp,
        "Turnlight-Signature": f"v1={signature}",
    }
    try:
        # The answer's body is never read: it may be endless, or repeat the URL.
        with (
            http_client(timeout=TIMEOUT_SECONDS) as http,
            http.stream("POST", channel.address, content=body, headers=headers) as response,
        ):
            status = response.status_code
    except AddressRefused as refusal:
        raise Undelivered(refusal.message) from None
    except httpx2.TimeoutException:
        raise Undelivered(f"The server did not answer within {TIMEOUT_SECONDS} seconds.", may_pass=True) from None
    except httpx2.HTTPError as error:
        raise Undelivered(f"The connection to the server failed ({type(error).__name__}).", may_pass=True) from None
    if 300 <= status < 400:
        raise Undelivered(f"The server answered {status}, and redirects are not followed. Check the URL.")
    if status >= 400:
        answer = f"{status} {httpx2.codes.get_reason_phrase(status)}".strip()
        raise Undelivered(f"The server answered {answer}.", may_pass=status >= 500 or status in (408, 429))


def _body(delivery: Delivery, notice: Notice) -> bytes:
    project = delivery.channel.project
    text = "\n".join([notice.heading(project), *notice.paragraphs])
    return jsontext.encode(
        {
            # Slack reads <...> as a mention or a link. Others that take its format read a bare @channel as one.
            "text": html.escape(text, quote=False).replace("@", "@\N{ZERO WIDTH SPACE}"),
            "mrkdwn": False,
            "unfurl_links": False,
            "turnlight": {
                "id": str(delivery.uuid),
                "project": project.slug,
                "kind": notice.kind,
                "incident_id": notice.incident_id,
                "title": notice.title,
                "lines": notice.lines,
                "url": notice.url,
                "facts": notice.facts,
            },
        }
    )
