"""Turns what an SDK raised into a named error."""

import re
from typing import Any

import httpx2

from apps.core import jsontext
from apps.core.http import AddressRefused
from apps.core.replies import ReplyTooLarge
from apps.llm import errors
from apps.llm.values import Model

_TOO_LONG = re.compile(
    r"context[ _](?:length|size|window|limit)|prompt is too long|maximum model length|input is too long"
    r"|input token count|reduce the length",
    re.IGNORECASE,
)
_CONTEXT_SIZE = re.compile(
    r"(?:context (?:length|size) (?:is |of )?(?:only )?\(?|model length of |tokens > |limit of |\"n_ctx\": ?)(\d{3,9})"
)
_FILTERED = re.compile(r"content_filter|content_policy|content management policy")
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance|billing_error")
# A gateway may give up while the model behind it goes on working.
_MAYBE_BILLED = frozenset({408, 500, 502, 504, 524})


def named_failure(error: Exception, model: Model) -> errors.ModelError:
    response = getattr(error, "response", None)
    if not isinstance(response, httpx2.Response):
        return _connection_failure(error.__cause__ if _is_wrapped(error) else error, model)
    failure = _status_failure(response, model)
    failure.maybe_billed = response.status_code in _MAYBE_BILLED
    return failure


def _is_wrapped(error: Exception) -> bool:
    return not isinstance(error, httpx2.HTTPError | AddressRefused)


def _connection_failure(cause: BaseException | None, model: Model) -> errors.ModelError:
    host = httpx2.URL(model.base_url).netloc.decode()
    if isinstance(cause, AddressRefused):
        failure: errors.ModelError = errors.AddressNotAllowed(cause.message)
    elif isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout):
        failure = errors.Unreachable(f"Could not connect to {host}: {_safe(str(cause), model)}")
    elif isinstance(cause, ReplyTooLarge):
        return errors.MalformedReply("The reply is far too long to be an answer.")
    elif isinstance(cause, httpx2.TimeoutException):
        return errors.Timeout(f"The model did not answer within {model.timeout:g} seconds.")
    else:
        return errors.Unreachable(f"The connection to {host} broke before the model had answered.")
    failure.maybe_billed = False
    return failure


def _status_failure(response: httpx2.Response, model: Model) -> errors.ModelError:
    status = response.status_code
    # The body is left out: servers quote the key that they refuse, whole or in part.
    if status in (401, 403):
        return errors.KeyRefused(f"The model's server refused the API key (HTTP {status}).")
    body = response.text[:20_000]
    said = f"HTTP {status}: {words}" if (words := _safe(_message_in(response.content), model)) else f"HTTP {status}"
    if status == 402 or _NO_CREDIT.search(body):
        return errors.OutOfCredit(f"The model's account has no credit left ({said}).")
    if status == 429:
        limited = errors.RateLimited(f"The model's server asks for fewer requests ({said}).")
        wait = response.headers.get("Retry-After", "")
        limited.retry_after = min(float(wait), 3_600) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", wait) else None
        return limited
    if status == 413 or _TOO_LONG.search(body):
        too_long = errors.PromptTooLong(f"The prompt is too long for the model ({said}).")
        too_long.context_tokens = int(size[1]) if (size := _CONTEXT_SIZE.search(body)) else None
        return too_long
    if _FILTERED.search(body):
        return errors.Refusal("The server's content filter refused the conversation.")
    if status in (404, 405) or status < 400:
        return errors.ModelNotFound(f"No model {model.name} answers there. Check the base URL and the name ({said}).")
    if status in (408, 504, 524):
        return errors.Timeout(f"The model's server timed out ({said}).")
    if status >= 500 or status == 409:
        return errors.ServerFault(f"The model's server failed ({said}).")
    return errors.RequestRejected(f"The model's server rejected the request ({said}).")


def _message_in(body: bytes) -> str:
    try:
        value: Any = jsontext.decode(body)
    except jsontext.InvalidJSON:
        return ""
    for key in ("error", "detail", "message"):
        if isinstance(value, dict) and value.get(key):
            value = value[key]
    return value if isinstance(value, str) else jsontext.encode(value).decode()


def _safe(text: str, model: Model) -> str:
    if model.key:
        text = text.replace(model.key, "[key]")
    return " ".join(re.sub(r"\bsk-[\w*.-]+", "[key]", text).split())[:300].rstrip(".")
