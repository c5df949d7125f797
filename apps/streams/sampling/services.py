import time

from django.db import transaction

from apps.core.background import wake
from apps.core.errors import Conflict, Expired, NotFound, check_revision
from apps.core.ids import row_id
from apps.core.times import DAY, HOUR, MINUTE
from apps.projects.models import Project
from apps.streams.models import UNFINISHED, Sample, Stream, lock_stream
from apps.streams.packing import unpack
from apps.streams.sampling.evidence import BUCKETS, Evidence, screen
from apps.streams.sampling.stored import newest_held, sample_inbox

TTL_SECONDS = DAY
DEFAULT_WINDOW_SECONDS = 30 * DAY
KEPT_PER_STREAM = 10


def request_sample(
    stream: Stream,
    *,
    revision: int,
    window: tuple[float, float] | None = None,
    from_inbox: bool = False,
    held_reason: str = "",
) -> Sample:
    """A provider is read in the background. Pushed and uploaded records, or any `from_inbox`, are sampled at once."""
    check_revision("stream", given=revision, current=stream.revision)
    now = time.time()
    sample = Sample(stream=stream, stream_revision=revision, expires_at=now + TTL_SECONDS)
    if from_inbox or not stream.connection.is_pulled:
        sample_inbox(sample, reason=held_reason)
    else:
        sample.window_start, sample.window_end = window or (int(now) - DEFAULT_WINDOW_SECONDS, int(now) + MINUTE)
        sample.buckets = _buckets(sample.window_start, sample.window_end)

    with transaction.atomic():
        check_revision("stream", given=revision, current=lock_stream(stream.pk).revision)
        unfinished = stream.samples.filter(status__in=UNFINISHED, expires_at__gt=now)
        if sample.status in UNFINISHED:
            # Asking again joins the sample under way, which has already spent part of the read budget.
            same = unfinished.filter(window_start=window[0], window_end=window[1]) if window else unfinished
            if running := same.first():
                return running
            unfinished.update(status=Sample.Status.FAILED, code="superseded", evidence=b"", lease_token=0)
        screen(sample)
        sample.save()
        surplus = stream.samples.order_by("-id").values_list("pk", flat=True)[KEPT_PER_STREAM:]
        Sample.objects.filter(pk__in=list(surplus)).delete()
        wake()
    return sample


def get_sample(project: Project, id: int | str, *, stream: Stream | None = None) -> Sample:
    samples = stream.samples.all() if stream else Sample.objects.filter(stream__project=project)
    if not (sample := samples.filter(pk=row_id(id)).first()):
        raise NotFound("There is no such sample. Samples are deleted when the traffic selection changes.")
    if sample.current_status == Sample.Status.EXPIRED:
        raise Expired("This sample is more than 24 hours old. Take a new one.", code="sample_expired")
    return sample


def latest_sample(stream: Stream) -> Sample | None:
    return stream.samples.filter(expires_at__gt=time.time()).last()


def recent_inbox_sample(stream: Stream, *, held_reason: str) -> Sample | None:
    """One of the last hour that shows the newest record held for this reason, if any is."""
    newest = set(newest_held(stream, held_reason).values_list("external_id", flat=True)[:1])
    recent = stream.samples.filter(window_start=None, expires_at__gt=time.time() + TTL_SECONDS - HOUR)
    showing = (one for one in recent.defer("evidence").reverse() if one.example_ids and newest <= {*one.example_ids})
    return next(showing, None)


def evidence_of(sample: Sample) -> Evidence:
    if sample.status != Sample.Status.COMPLETE:
        raise Conflict(f"This sample is {sample.status}; only a complete one can be used.", code="sample_not_ready")
    return unpack(sample.evidence, Evidence)


def expired_samples() -> list[int]:
    due = Sample.objects.filter(expires_at__lte=time.time()).exclude(status=Sample.Status.EXPIRED)
    return list(due.values_list("pk", flat=True))


def wipe_sample(sample_id: int) -> None:
    Sample.objects.filter(pk=sample_id).update(
        status=Sample.Status.EXPIRED, evidence=b"", example_ids=[], lease_token=0
    )


def _buckets(start: float, end: float) -> list[dict[str, object]]:
    count = max(1, min(BUCKETS, int((end - start) // MINUTE)))
    edges = [start, *(round(start + (end - start) * number / count) for number in range(1, count)), end]
    return [
        {"start": edges[number], "end": edges[number + 1], "status": "unread", "retained": 0, "code": None}
        for number in range(count)
    ]
