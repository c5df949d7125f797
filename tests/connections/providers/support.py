from dataclasses import replace
from functools import partial

from apps.connections.providers.base import Query
from apps.connections.providers.records import supersedes
from tests.standins.braintrust import BraintrustStandIn
from tests.standins.langfuse import LangfuseStandIn
from tests.standins.langsmith import LangSmithStandIn

T0 = 1_796_115_600
SERVERS = {
    "braintrust": BraintrustStandIn,
    "langfuse": LangfuseStandIn,
    "langfuse-v1": partial(LangfuseStandIn, old=True),
    "langsmith": LangSmithStandIn,
    "langsmith-v1": partial(LangSmithStandIn, old=True),
}
HOUR = Query(BraintrustStandIn.project_id, T0, T0 + 3600)


def add_turn(server, id, start=T0, **fields):
    server.add_span(**{"id": id, "trace_id": id, "start": start, "end": start + 1, "input": "Hi", **fields})


def turn_ids(server, *ids):
    return {server.record_id(id, id) for id in ids}


def read_all(read, query=HOUR, **changes):
    """Every record that the pages hold, repeats included."""
    query, records = replace(query, **changes), []
    while True:
        page = read(query)
        records += page.records
        if page.cursor is None:
            return records
        query = replace(query, cursor=page.cursor)


def latest(records):
    kept = {}
    for record in records:
        if record["id"] not in kept or supersedes(record, kept[record["id"]]):
            kept[record["id"]] = record
    return kept
