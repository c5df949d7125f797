import time

import pytest

from apps.core.times import DAY, HOUR, to_iso
from apps.streams.models import Sample
from tests.sources import Source, add_turn, mapping, row
from tests.standins.braintrust import BraintrustStandIn
from tests.standins.tracing import RATE_LIMITED_WITHOUT_HEADER, SERVER_ERROR


@pytest.fixture
def server(allow):
    with BraintrustStandIn() as stand_in:
        yield allow(stand_in)


@pytest.fixture
def source(api, server):
    return Source(api, server.connection_body)


@pytest.fixture
def now(clock):
    return int(time.time())


def week(now):
    return {"sample_window": {"start": to_iso(now - 7 * DAY), "end": to_iso(now)}}


def test_a_sample_is_spread_over_its_buckets_in_few_requests(source, server, now):
    for number in range(6 * 24):
        add_turn(server, f"r{number}", now - 60 - number * HOUR)
    server.requests.clear()

    sample = source.sample(**week(now))

    assert [bucket["status"] for bucket in sample["buckets"]] == ["empty"] + ["sampled"] * 6
    assert sorted(bucket["retained"] for bucket in sample["buckets"]) == [0, 8, 8, 8, 8, 9, 9]
    assert (len(sample["records"]), sample["truncated"]) == (50, True)
    assert len(server.requests) <= 9


def test_a_record_comes_with_up_to_a_hundred_spans_of_its_trace(source, server, now):
    for trace, children in {"small": 2, "large": 150}.items():
        add_turn(server, trace, now - 500)
        for number in range(children):
            server.add_span(
                id=f"{trace}{number}", trace_id=trace, parent_id=trace, name="step", start=now - 400, end=now
            )

    contexts = {record["id"]: record["related_context"] for record in source.sample()["records"]}

    assert (contexts["small"]["status"], len(contexts["small"]["records"])) == ("complete", 2)
    assert (contexts["large"]["code"], len(contexts["large"]["records"])) == ("span_limit", 99)


def test_a_rate_limited_sample_resumes_without_reading_a_bucket_twice(source, server, now, clock):
    add_turn(server, "a", now - 60)
    server.fail_next(None, None, RATE_LIMITED_WITHOUT_HEADER)
    sample = source.call("POST", f"{source.path}/samples", {"revision": 1, **week(now)})
    source.work()

    waiting = source.call("GET", f"/samples/{sample['id']}")
    assert (waiting["status"], waiting["code"]) == ("queued", "provider_rate_limited")
    assert [bucket["status"] for bucket in waiting["buckets"]] == ["unread"] * 5 + ["empty", "sampled"]
    assert source.call("POST", f"{source.path}/samples", {"revision": 1, **week(now)})["id"] == sample["id"]
    cooling = source.send("GET", f"{source.connection_path}/projects")
    assert cooling.status_code == 429 and 25 <= int(cooling["Retry-After"]) <= 30

    server.requests.clear()
    clock.move_to(waiting["retry_at"] + 1)
    source.work()
    assert source.call("GET", f"/samples/{sample['id']}")["example_ids"] == ["a"]
    assert len(server.requests) <= 5 + 2


def test_a_sample_that_cannot_be_read_fails_with_the_cause(source, server, clock):
    server.fail_next(*[SERVER_ERROR] * 5)
    sample = source.call("POST", f"{source.path}/samples", {"revision": 1})
    for _ in range(5):
        source.work()
        clock.shift(10)

    assert source.call("GET", f"/samples/{sample['id']}")["status"] == "failed"
    server.api_key = "revoked"
    assert source.sample()["code"] == "provider_key_refused"


def test_a_sample_expires_after_a_day_and_its_evidence_is_wiped(source, server, now, clock):
    add_turn(server, "a", now - 60)
    sample = source.sample()

    clock.shift(DAY + 1)
    preview = {"sample_id": sample["id"], "expected_revision": 0}
    assert source.refusal("GET", f"/samples/{sample['id']}") == (410, "sample_expired")
    assert source.refusal("POST", f"{source.path}/preview", preview) == (410, "sample_expired")
    assert source.call("GET", "")["samples"][0]["status"] == "expired"

    source.work()
    assert not bytes(Sample.objects.get().evidence)


def test_a_new_selection_voids_samples_and_validation(source, server, now):
    add_turn(server, "a", now - 60)
    source.validate(mapping())

    source.call("PUT", f"{source.connection_path}/stream", {"revision": 2, "external_project_id": server.project_id})

    assert source.call("GET", "")["samples"] == []
    assert source.call("GET", f"{source.path}/mapping")["validated_revision"] is None
    assert source.refusal("POST", f"{source.path}/samples", {"revision": 1}) == (409, "stale_revision")


def test_a_large_file_is_sampled_from_start_to_end_with_every_kind_of_span(api):
    source, rows = Source(api), []
    for number in range(700):
        rows.append(row(f"root{number}", number, span_attributes={"name": "app"}, input=None, output=None))
        rows.append(row(f"turn{number}", number, root_span_id=f"root{number}", span_parents=[f"root{number}"]))
    source.upload(rows)

    records = source.sample()["records"]

    assert sum(record["is_root"] for record in records) == 25
    assert {int(record["id"][4:]) // 100 for record in records} == set(range(7))
