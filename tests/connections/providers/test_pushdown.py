import random
from itertools import product

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from apps.connections.providers.filters import compile_filters, filter_execution
from apps.connections.providers.records import new_record
from tests.connections.providers.support import T0, add_turn, read_all

TEXTS = ["a", "b", "A", "2", "2.0", "true", "", 'q"\\', "x), or(y", "é ✓", "n\0", "long" * 60, "default"]
VALUES = [*TEXTS, 2, 2.0, True, None, ["a"], {"b": "a"}]
KEYS = ["k", "k.b", "user_id", "session_id", "thread_id", "environment"]
PATHS = ["span_attributes.name", "tags", *(f"metadata.{key}" for key in KEYS)]
WANTED = [text.replace("\0", "\ufffd") for text in TEXTS]


def where(path, op, *values):
    return {"path": path, "op": op, "values": list(values)}


FILTERS = st.one_of(
    st.builds(where, st.sampled_from(PATHS), st.just("exists")),
    st.builds(where, st.sampled_from(PATHS), st.just("eq"), st.sampled_from(WANTED)),
    st.builds(where, st.sampled_from(PATHS), st.just("in"), st.sampled_from(WANTED), st.sampled_from(WANTED)),
)


def test_pushdown_never_drops_what_the_local_test_keeps(server, provider):
    rng = random.Random(1)
    for n in range(90):
        metadata = {key: rng.choice(VALUES) for key in rng.sample(KEYS, 4)}
        add_turn(server, f"r{n}", T0 + n, name=rng.choice(TEXTS), metadata=metadata, tags=rng.sample(TEXTS, 3))
    everything = read_all(provider.read_window)

    def check(filters):
        keep = compile_filters(filters)
        downloaded = read_all(provider.read_window, filters=filters)
        assert list(filter(keep, downloaded)) == list(filter(keep, everything))

    for path, text in product(PATHS, WANTED):
        if provider.pushed_filters(filters := [where(path, "eq", text)]):
            check(filters)
    options = settings(max_examples=30, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
    options(given(st.lists(FILTERS, min_size=1, max_size=3))(check))()


def test_plain_filters_are_applied_by_the_provider(server, provider):
    add_turn(server, "a", metadata={"tier": "gold"})
    add_turn(server, "b", metadata={"tier": "free"})
    add_turn(server, "c", metadata={"tier": "gold"}, name="other")
    filters = [where("span_attributes.name", "in", "turn", "reply"), where("metadata.tier", "eq", "gold")]
    local = where("metadata.app.tier", "exists")

    records = read_all(provider.read_window, filters=filters)

    if (server.provider, provider.api_version) == ("langfuse", "v1"):
        assert filter_execution(filters, provider.pushed_filters(filters)) == "after_download"
    else:
        assert [record["span_id"] for record in records] == [server.native_id("a")]
        assert filter_execution(filters, provider.pushed_filters(filters)) == "before_download"
        assert filter_execution([*filters, local], provider.pushed_filters([*filters, local])) == "partial"


def test_the_largest_filters_still_make_a_request_that_is_accepted(server, provider):
    tags = [f"{n}" + "é" * 190 for n in range(20)]
    add_turn(server, "a", tags=tags)

    assert len(read_all(provider.read_window, filters=[where("tags", "in", *tags)] * 10)) == 1


@pytest.mark.parametrize(
    ("filter", "metadata", "kept"),
    [
        (where("metadata.a.b", "eq", "whole"), {"a.b": "whole", "a": {"b": "nested"}}, True),
        (where("metadata.a.b", "eq", "nested"), {"a.b": "whole", "a": {"b": "nested"}}, False),
        (where("metadata.a.b.c", "eq", "x"), {"a": {"b.c": "x"}}, True),
        (where("metadata.a.b", "exists"), {"a": "text"}, False),
        (where("metadata.a", "exists"), {"a": False}, True),
        (where("metadata.a", "exists"), {"a": None}, False),
        (where("metadata.a", "eq", "true"), {"a": True}, True),
        (where("metadata.a", "eq", "1"), {"a": True}, False),
        (where("metadata.a", "in", "1", "2.5"), {"a": 2.5}, True),
        (where("metadata.a", "eq", "null"), {"a": None}, False),
        (where("metadata.a", "eq", "x"), {"a": ["x"]}, False),
        (where("tags", "in", "beta", "vip"), {}, True),
        (where("tags", "eq", "VIP"), {}, False),
        (where("tags", "exists"), {}, True),
        (where("span_attributes.name", "exists"), {}, False),
    ],
)
def test_the_local_test(filter, metadata, kept):
    record = new_record(id="1", span_id="1", trace_id="1", metadata=metadata, tags=[{"odd": 1}, "vip"])

    assert compile_filters([filter])(record) is kept
