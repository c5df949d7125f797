"""What keeps a source from importing, in a few words."""

import re
import time
from typing import NamedTuple

from django.db.models import Max

from apps.connections.access import PACING
from apps.connections.providers.base import RateLimited
from apps.core.models import Worker
from apps.core.times import MINUTE, to_datetime
from apps.imports.models import AT_LIMIT, Source, SourceState
from apps.portal import formats


class MissingWorker(NamedTuple):
    last_seen_at: float | None


class Concern(NamedTuple):
    tone: str
    label: str


_READ_CONCERNS = {
    RateLimited.code: Concern("held", "Rate limited"),
    "provider_key_refused": Concern("bad", "Key refused"),
    "provider_project_not_found": Concern("bad", "Project out of reach"),
    "provider_unreachable": Concern("bad", "Provider unreachable"),
    "provider_overloaded": Concern("held", "Provider is slow"),
}


def missing_worker() -> MissingWorker | None:
    if Worker.objects.alive().exists():
        return None
    return MissingWorker(Worker.objects.aggregate(last=Max("seen_at"))["last"])


def explain_wait(message: str, *, retry_at: float) -> str:
    """A provider's error tells its reader to try again, which here a worker does by itself."""
    cause, seconds = re.sub(r" Try again[^.]*\.$", "", message), retry_at - time.time()
    if seconds < 1:
        return f"{cause} The next try is due now."
    soon = f"in {seconds:.0f} s" if seconds < 2 * MINUTE else formats.ago(retry_at)
    return f"{cause} The next try is at {to_datetime(retry_at):%H:%M:%S} UTC, {soon}."


def read_concern(source: Source) -> Concern | None:
    """Keeping to our own share of the read budget is no cause for concern."""
    if source.state != SourceState.ACTIVE or source.read_code in ("", PACING):
        return None
    return _READ_CONCERNS.get(source.read_code, Concern("bad", "Cannot read"))


def concerns(source: Source, *, held: int) -> list[Concern]:
    found = (
        read_concern(source),
        Concern("held", "History limit reached") if source.backfill in AT_LIMIT else None,
        Concern("held", f"{held:,} held") if held else None,
    )
    return [concern for concern in found if concern]
