"""One provider's HTTP API: bounded replies, and failures that say what to do."""

import gzip
import io
import time
import zlib
from collections.abc import Callable, Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any, NamedTuple

import httpx2

from apps.connections.providers.base import (
    ExternalProject,
    PageTooLarge,
    ProviderError,
    ProviderOverloaded,
    ProviderRefused,
    ProviderUnavailable,
    RateLimited,
)
from apps.connections.providers.replies import decode_reply
from apps.connections.providers.values import as_id, as_object, as_text, usable_ids
from apps.core import jsontext
from apps.core.replies import ReplyTooLarge
from apps.core.times import HOUR

MAX_REPLY_BYTES = 32 * 2**20
DEFAULT_RETRY_AFTER = 30


class NoSuchRoute(ProviderRefused):
    """Not this provider's API, or not this version of it."""

    code = "provider_wrong_address"


class Reply(NamedTuple):
    body: dict[str, Any]
    rows: list[Any]
    headers: httpx2.Headers


class Api:
    def __init__(
        self,
        http: httpx2.Client,
        *,
        label: str,
        base_url: str,
        cloud_domain: str,
        headers: Mapping[str, str],
        explain: Callable[[httpx2.Response, bytes], ProviderError | None],
    ) -> None:
        """`explain` recognises the failures that are particular to the provider."""
        self.base_url = base_url
        self._http, self._label, self._headers, self._explain = http, label, headers, explain
        try:
            self.is_cloud = f".{httpx2.URL(base_url).host.rstrip('.')}".endswith(f".{cloud_domain}")
        except httpx2.InvalidURL:
            raise self._wrong_address() from None

    def get(self, path: str, params: Mapping[str, Any] | None = None, *, rows: str | None = None) -> Reply:
        """`rows` is the key of the list that the reply must hold, or "" if the reply is itself that list."""
        params = {name: value for name, value in (params or {}).items() if value is not None}
        return self._decode(*self._send("GET", self.base_url + path, params=params, headers=self._headers), rows)

    def post(self, path: str, body: Mapping[str, Any], *, rows: str, may_overflow: bool = False) -> Reply:
        """With `may_overflow`, a redirect leads to the reply in the provider's object storage."""
        response, content = self._send("POST", self.base_url + path, json=body, headers=self._headers)
        if may_overflow and response.status_code in (302, 303, 307) and response.next_request:
            response, content = self._download(response, response.next_request.url)
        return self._decode(response, content, rows)

    def _download(self, redirect: httpx2.Response, url: httpx2.URL) -> tuple[httpx2.Response, bytes]:
        # The address carries its own signature. The key stays behind, whatever the host.
        response, content = self._send("GET", url)
        if not response.is_success:
            raise ProviderOverloaded(f"{self._label} stored a large page, but downloading it failed.")
        response.headers = httpx2.Headers({**redirect.headers, **response.headers})
        if content.startswith(b"\x1f\x8b"):
            try:
                content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_REPLY_BYTES + 1)
            except OSError, EOFError, zlib.error:
                raise self._garbled() from None
            if len(content) > MAX_REPLY_BYTES:
                raise self._too_large()
        return response, content

    def _send(self, method: str, url: str | httpx2.URL, **options: Any) -> tuple[httpx2.Response, bytes]:
        # The library's messages are left out: they can quote a header.
        try:
            response = self._http.request(method, url, extensions={"max_reply_bytes": MAX_REPLY_BYTES}, **options)
        except ReplyTooLarge:
            raise self._too_large() from None
        except httpx2.ReadTimeout:
            raise ProviderOverloaded(f"{self._label} took too long to answer. Try again.") from None
        except httpx2.InvalidURL, httpx2.UnsupportedProtocol:
            raise self._wrong_address() from None
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                message = f"The {self._label} server's certificate is not trusted. Check the address and certificate."
                raise ProviderUnavailable(message, code="provider_certificate_refused") from None
            message = f"Could not connect to {self._label}. Check the address, and that this server can reach it."
            raise ProviderUnavailable(message) from None
        except httpx2.RequestError:
            raise ProviderUnavailable(f"The connection to {self._label} broke off. Try again.") from None
        return response, response.content

    def _decode(self, response: httpx2.Response, content: bytes, rows_key: str | None) -> Reply:
        if not response.is_success:
            raise self._explain(response, content) or self._failure(response)
        try:
            body = decode_reply(content, rows_key)
        except jsontext.InvalidJSON:
            raise (self._garbled() if content.lstrip()[:1] in b"{[" else self._wrong_address()) from None
        rows = [] if rows_key is None else as_object(body).get(rows_key) if rows_key else body
        if type(rows) is not list:
            raise self._wrong_address()
        return Reply(as_object(body), rows, response.headers)

    def _failure(self, response: httpx2.Response) -> ProviderError:
        label, status = self._label, response.status_code
        if status == 429:
            wait = _seconds_to_wait(response.headers.get("Retry-After", ""))
            return RateLimited(f"{label}'s rate limit was reached. Try again in {wait:.0f} s.", retry_after=wait)
        if status in (401, 403):
            return ProviderRefused(
                f"{label} refused the key. Check that it is complete and not revoked, and that the region or address "
                "is the one where it was made."
            )
        if status in (404, 405, 410, 501):
            return self._wrong_address()
        if status < 400:
            message = f"This address redirects elsewhere. Enter the {label} API's final address, usually with https."
            return ProviderRefused(message, code=NoSuchRoute.code)
        if status in (408, 413, 500, 504, 524):
            return ProviderOverloaded(f"{label} could not finish the query (HTTP {status}). Try again.")
        if status >= 500:
            return ProviderUnavailable(f"{label} is not available (HTTP {status}). Try again later.")
        return ProviderRefused(
            f"{label} refused the query (HTTP {status}). Check the project and the traffic filters; "
            "a self-hosted server may need an upgrade.",
            code="provider_query_refused",
        )

    def _too_large(self) -> ProviderError:
        return PageTooLarge(f"{self._label} sent a page of more than {MAX_REPLY_BYTES // 2**20} MiB.")

    def _garbled(self) -> ProviderError:
        return ProviderUnavailable(f"{self._label} sent a damaged reply. Try again.", code="provider_bad_reply")

    def _wrong_address(self) -> ProviderError:
        return NoSuchRoute(f"This address does not answer like {self._label}'s API. Check the region or the base URL.")


def header_text(value: str | None, name: str) -> str:
    """A credential as a header can carry it, without the space that pasting leaves around it."""
    value = (value or "").strip()
    if not (value and value.isascii() and value.isprintable()):
        raise ProviderRefused(
            f"The {name} is empty, or has a line break or another character that cannot be part of one. Copy it again.",
            code="provider_key_malformed",
        )
    return value


def server_url(base_url: str, *api_paths: str) -> str:
    """Drop the API path that people copy along with a server's address."""
    url = base_url.strip().rstrip("/")
    return next((url.removesuffix(path) for path in api_paths if url.partition("//")[2].endswith(path)), url)


def external_project(row: Any, workspace_id: Any) -> ExternalProject | None:
    id = as_id(as_object(row).get("id"))
    workspace = as_id(workspace_id) or id
    return ExternalProject(id, workspace, as_text(row.get("name")) or id) if usable_ids(id, workspace) else None


def project_not_found(label: str) -> ProviderRefused:
    return ProviderRefused(
        f"This key cannot read that {label} project. Choose another project, or use a key that has access to it.",
        code="provider_project_not_found",
    )


def _seconds_to_wait(header: str) -> float:
    try:
        date = parsedate_tz(header)
        seconds = mktime_tz(date) - time.time() if date else float(header)
    except ValueError, OverflowError:
        return DEFAULT_RETRY_AFTER
    return min(max(0.0, seconds), HOUR)
