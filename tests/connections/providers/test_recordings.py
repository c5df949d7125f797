"""Rows that the real SDKs wrote come through a stand-in and a client as they would from a file."""

import json
from pathlib import Path

import pytest

from apps.connections.providers.braintrust import rows as braintrust
from apps.connections.providers.langsmith import rows as langsmith
from apps.core.times import DAY, from_iso
from tests.connections.providers.support import SERVERS, latest, read_all

TRACES = Path(__file__).parents[4] / "shared/data/traces"
COMPARED = ("root_span_id", "span_parents", "input", "output", "metadata", "tags", "span_attributes", "metrics")


@pytest.mark.skipif(not TRACES.is_dir(), reason="The recordings are not here.")
@pytest.mark.parametrize(
    ("name", "reader"), [("braintrust", braintrust), ("langsmith", langsmith), ("langsmith-v1", langsmith)]
)
def test_recordings_survive_the_trip(connect, name, reader):
    with SERVERS[name]() as server:
        files = TRACES.glob(f"*/{server.provider}.jsonl")
        rows = [json.loads(line) for file in files for line in file.read_bytes().splitlines()]
        expected = latest(map(reader.to_record, rows))
        middle = from_iso(next(iter(expected.values()))["created"])
        server.add(rows)

        records = latest(read_all(connect(server).read_window, start=middle - DAY, end=middle + DAY))

    assert len(records) == len(rows) > 50
    for id, record in expected.items():
        assert [records[id][key] for key in COMPARED] == [record[key] for key in COMPARED]
