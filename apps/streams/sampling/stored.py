"""A sample of the records that the inbox already holds."""

from itertools import islice

from django.db.models import QuerySet

from apps.connections.providers.filters import compile_filters
from apps.core.hashing import hash64
from apps.streams import inbox
from apps.streams.models import CONTEXT_STATES, InboxRecord, Sample, State, Stream
from apps.streams.packing import unpack
from apps.streams.sampling.evidence import BUCKETS, MAX_BYTES, ROW_LIMIT, SampledTrace, finish, in_turns
from apps.streams.traces import load_traces

_ROWS_PER_RUN = 1_000
_ROWS_SEARCHED = 50_000
_HELD_TRACES = 15


def sample_inbox(sample: Sample, *, reason: str = "") -> None:
    """Takes runs of neighbours rather than scattered records, so that some turns share a conversation."""
    stream = sample.stream
    held = list(newest_held(stream, reason).values_list("trace_hash", "id", "external_id")[:_HELD_TRACES])
    groups = [[row[:2] for row in held], *_runs(stream)]
    hashes = list(dict.fromkeys(in_turns(dict.fromkeys(hash for hash, _ in group) for group in groups)))
    place = {hash: number for number, hash in enumerate(hashes[:ROW_LIMIT])}
    wanted = sorted((row for row in in_turns(groups) if row[0] in place), key=lambda row: place[row[0]])
    loaded = load_traces(stream.pk, wanted, max_bytes=2 * MAX_BYTES)

    ids = sorted(loaded.spans, key=lambda id: place[hash64(id)])
    traces = {id: SampledTrace(loaded.spans[id], "span_limit" if id in loaded.partial else None) for id in ids}
    sample.truncated = len(traces) < len(hashes)
    finish(sample, traces, compile_filters(stream.filters), preferred={row[2] for row in held})


def newest_held(stream: Stream, reason: str) -> QuerySet[InboxRecord]:
    return stream.records.filter(state=State.HELD, **({"reason": reason} if reason else {})).order_by("-id")


def _runs(stream: Stream) -> list[list[tuple[int, int]]]:
    """Trace hashes and ids in order of arrival, from several points of the inbox."""
    # A draft's filters may have changed since its records were stored, so unmapped ones are tested again.
    states = [state for state in State if state not in CONTEXT_STATES] + [State.NEW_CONTEXT] * bool(stream.filters)
    selects, runs = compile_filters(stream.filters), []
    for state in states:
        rows = stream.records.filter(state=state).order_by("id")
        ids = rows.values_list("id", flat=True)
        if (first := ids.first()) is None:
            continue
        step = ((ids.last() or first) - first) // BUCKETS + 1
        for start in range(first, first + step * BUCKETS, step):
            run = rows.filter(id__gte=start, id__lt=start + step)
            if stream.filters:
                searched = run.values_list("trace_hash", "id", "evidence")[:_ROWS_SEARCHED].iterator(200)
                passing = (row[:2] for row in searched if inbox.is_selected(unpack(row[2]), selects))
                runs.append(list(islice(passing, ROW_LIMIT * 4)))
            else:
                runs.append(list(run.values_list("trace_hash", "id")[:_ROWS_PER_RUN]))
    return runs
