"""A sample of the records that the inbox already holds."""

from itertools import islice

from apps.connections.providers.filters import compile_filters
from apps.connections.providers.records import Record
from apps.streams import inbox
from apps.streams.models import CONTEXT_STATES, Sample, State, Stream
from apps.streams.packing import unpack
from apps.streams.sampling.evidence import BUCKETS, MAX_BYTES, ROW_LIMIT, SampledTrace, finish, in_turns

_ROWS_PER_RUN = 1_000
_ROWS_SEARCHED = 50_000
_HELD_TRACES = 15


def sample_inbox(sample: Sample, *, reason: str = "") -> None:
    """Takes runs of neighbours rather than scattered records, so that some turns share a conversation."""
    stream = sample.stream
    selects = compile_filters(stream.filters)
    newest = stream.records.filter(state=State.HELD, **({"reason": reason} if reason else {})).order_by("-id")
    held = dict(newest.values_list("external_id", "trace_hash")[:_HELD_TRACES])
    hashes = list(dict.fromkeys(in_turns([held.values(), *_runs(stream)])))
    wanted = inbox.traces_within(stream.pk, hashes[:ROW_LIMIT], max_bytes=2 * MAX_BYTES)

    spans: dict[int, list[Record]] = {hash: [] for hash in wanted}
    for entry in inbox.load_traces(stream.pk, wanted):
        spans[entry.trace_hash].append(entry.record)
    sample.truncated = len(wanted) < len(hashes)
    traces = {found[0]["root_span_id"]: SampledTrace(found) for found in spans.values() if found}
    finish(sample, traces, selects, preferred=held.keys())


def _runs(stream: Stream) -> list[list[int]]:
    """Trace hashes in order of arrival, from several points of the inbox."""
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
                searched = run.values_list("trace_hash", "evidence")[:_ROWS_SEARCHED].iterator(200)
                passing = (hash for hash, evidence in searched if inbox.is_selected(unpack(evidence), selects))
                runs.append(list(dict.fromkeys(islice(passing, ROW_LIMIT * 4))))
            else:
                runs.append(list(dict.fromkeys(run.values_list("trace_hash", flat=True)[:_ROWS_PER_RUN])))
    return runs
