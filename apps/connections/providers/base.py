"""What Turnlight needs from a tracing provider."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from apps.connections.providers.records import Record, TrafficFilter
from apps.core.errors import TurnlightError


@dataclass(frozen=True, slots=True)
class Credentials:
    base_url: str
    api_key: str = field(repr=False)
    public_key: str | None = field(default=None, repr=False)
    workspace_id: str | None = None


@dataclass(frozen=True, slots=True)
class ExternalProject:
    id: str
    workspace_id: str
    name: str


@dataclass(frozen=True, slots=True)
class Discovery:
    projects: list[ExternalProject]
    truncated: bool = False


@dataclass(frozen=True, slots=True)
class Query:
    """One read of `[start, end)`. Every page of it is asked for with the same bounds and filters."""

    project_id: str
    start: float
    end: float
    filters: Sequence[TrafficFilter] = ()
    cursor: str | None = None
    limit: int = 1000
    metadata_keys: Sequence[str] = ()
    """The keys that a mapping reads. Langfuse may cut the values of all others at 200 characters."""

    ids_only: bool = False


@dataclass(frozen=True, slots=True)
class Page:
    """Only a missing cursor ends a read; a short or empty page does not."""

    records: list[Record]
    cursor: str | None


class ProviderError(TurnlightError):
    """The message says what happened and what to do about it. It never quotes a credential."""

    status = 502
    code = "provider_error"


class ProviderRefused(ProviderError):
    """Trying again will not help: the key, region, address or project is wrong."""

    status = 422
    code = "provider_key_refused"


class ProviderUnavailable(ProviderError):
    code = "provider_unreachable"


class ProviderOverloaded(ProviderUnavailable):
    """A smaller page or a narrower window may succeed."""

    code = "provider_overloaded"


class PageTooLarge(ProviderOverloaded):
    """Never raised for a page of one span: an unreadable record takes that span's place, and the read goes on."""


class RateLimited(ProviderError):
    status = 429
    code = "provider_rate_limited"

    def __init__(self, message: str, *, retry_after: float, code: str | None = None) -> None:
        super().__init__(message, code=code)
        self.retry_after = retry_after


class Provider(Protocol):
    """A client for one connection. It never sleeps or retries: the caller owns pacing and persistence."""

    api_version: str
    """Empty until known. The caller stores it and hands it back, so that probing for old APIs happens once."""

    @property
    def requests_per_minute(self) -> int | None:
        """The provider's lowest read budget, or None for a self-hosted server."""

    @property
    def page_size(self) -> int:
        """The `limit` to start with."""

    @property
    def change_overlap(self) -> float:
        """Seconds that each poll for changes must reach back before the end of the last one."""

    @property
    def tracks_changes(self) -> bool:
        """True if `read_changes` finds rows by when they were written, so that late rows need no wider sweep."""

    def list_projects(self) -> Discovery: ...

    def check_project(self, project_id: str) -> None:
        """Prove with a one-row read that the key can read this project's traces."""

    def pushed_filters(self, filters: Sequence[TrafficFilter]) -> list[TrafficFilter]:
        """Those that the provider applies itself. Makes no request."""

    def read_window(self, query: Query) -> Page:
        """Records that began in the window, newest first where the provider offers an order."""

    def read_changes(self, query: Query) -> Page:
        """Records written in the window if `tracks_changes`, else those that began in it."""

    def read_traces(self, query: Query, trace_ids: Sequence[str]) -> Page:
        """Every span of up to `TRACES_PER_LOOKUP` traces, unfiltered. The window is a wide bound."""

    def read_scores(self, query: Query) -> Page:
        """Scores and feedback given in the window, as score records. No request where rows carry them already."""

    def trace_url(self, project: ExternalProject, trace_id: str, record_id: str | None = None) -> str | None:
        """Where a person sees the trace in the provider's own pages. Makes no request.

        Braintrust links to a row, so it needs the id of one of the trace's records.
        """


TRACES_PER_LOOKUP = 100
MAX_PROJECTS = 1000
