import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.connections.providers.braintrust import rows as braintrust
from apps.connections.providers.langfuse import rows as langfuse
from apps.connections.providers.langsmith import rows as langsmith
from apps.connections.providers.records import MAX_ID_LENGTH, new_record, supersedes
from apps.core import jsontext
from apps.core.times import from_iso

READERS = [braintrust.to_record, langfuse.to_record, langfuse.trace_to_record, langsmith.to_record]
FIELDS = """span_id root_span_id span_parents is_root created metrics scores span_attributes _xact_id input output error
    metadata tags name type traceId parentObservationId startTime endTime timestamp latency userId level updatedAt
    trace_id parent_run_id parent_run_ids start_time end_time inputs outputs extra run_type feedback_stats subject
    value dataType run_id key score""".split()  # noqa: SIM905
ODD = [
    *(None, True, 0, -1, 10**400, 1.5, 1e300, "", "x", "{", "x" * 600, "2026-12-01T09:00:00Z", "9999-12-31T23:59:59Z"),
    *([], [None], [[1]], {}, {"start": "x", "end": []}, {"a": {"avg": []}}, {"metadata": 3}, {"a": 1, "a.b": 2}),
]


def test_a_row_with_values_of_any_type_gives_a_whole_record():
    for value in ODD:
        for field in FIELDS:
            check_row({"id": "1", field: value})


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from(FIELDS), st.sampled_from(ODD), min_size=10))
def test_so_does_a_row_with_many_odd_values(row):
    check_row({"id": "1", **row})


def check_row(row):
    before = jsontext.encode(row)
    scores = filter(None, [langfuse.score_to_record(row), langsmith.feedback_to_record(row)])
    for record in [*(read(row) for read in READERS), *scores]:
        for key, default in new_record(id="1", span_id="1", trace_id="1").items():
            assert record[key] is default or default is None or type(record[key]) is type(default)
        assert all(0 < len(record[key]) <= MAX_ID_LENGTH for key in ("id", "span_id", "root_span_id"))
        assert record["created"] is None or from_iso(record["created"]) > 0
        assert supersedes(record, record)
    assert jsontext.encode(row) == before


@pytest.mark.parametrize("read", READERS)
def test_rows_without_a_usable_id_are_kept_as_distinct_unreadable_records(read):
    records = [read(row) for row in (None, 7, [], {"input": "a"}, {"input": "b"}, {"id": "x" * 513}, {"id": {}})]

    assert all(record["native"]["unreadable"] for record in records)
    assert len({record["id"] for record in records}) == 7


def test_a_braintrust_row_keeps_its_other_keys_and_gets_utc():
    record = braintrust.to_record({"id": "1", "created": "2026-03-01T23:30:00-08:00", "expected": "Yes", "tags": None})

    assert (record["created"], record["expected"], record["tags"]) == ("2026-03-02T07:30:00Z", "Yes", [])


def test_langfuse_fills_only_what_the_app_did_not_log():
    metadata = {"user_id": "logged", "app.tier": 2, "a": 1, "a.b": 2}
    row = {"id": "1", "traceId": "t", "userId": "native", "sessionId": "", "release": "r7", "metadata": metadata}

    assert langfuse.to_record(row)["metadata"] == {**metadata, "app": {"tier": 2}, "agent_version": "r7"}


def test_a_langfuse_root_may_name_a_parent_and_an_event_needs_no_end():
    row = {"id": "1", "traceId": "t", "parentObservationId": "p", "isRootObservation": True, "level": "ERROR"}

    record = langfuse.to_record({**row, "type": "EVENT", "startTime": "2026-12-01T09:00:00Z"})

    assert (record["id"], record["span_parents"], record["error"]) == ("t:1", [], "error")
    assert record["metrics"]["end"] == record["metrics"]["start"]


def test_a_langsmith_runs_session_is_its_thread_and_never_its_project():
    row = {"id": "1", "session_id": "project", "feedback_stats": {"good": {"avg": 4}, "mood": {"avg": None}}}

    assert langsmith.to_record(row)["metadata"] == {}
    assert langsmith.to_record(row)["scores"] == {"good": 4}
    assert langsmith.to_record({**row, "thread_id": "c1"})["metadata"] == {"session_id": "c1"}


def copy(finished=True, **native):
    return new_record(id="1", span_id="1", trace_id="1", native=native, metrics={"end": 5} if finished else {})


@pytest.mark.parametrize(
    ("newer", "older"),
    [
        (copy(False, _xact_id="1000198302485184514"), copy(_xact_id="1000198302485184513")),
        (copy(updatedAt="2026-12-01T09:00:00.5Z"), copy(updatedAt="2026-12-01T09:00:00Z")),
        (copy(_xact_id="1"), copy(False, _xact_id="1")),
        (copy(), copy(False, updatedAt="2026-12-01T09:00:00Z")),
    ],
)
def test_the_newer_copy_wins_in_either_order(newer, older):
    assert supersedes(newer, older)
    assert not supersedes(older, newer)
