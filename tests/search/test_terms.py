import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.search.terms import locate


@pytest.mark.parametrize(
    ("text", "query", "marked"),
    [
        ("Refunded, not a REFUND-17", "refund", ["Refunded", "REFUND"]),
        ("see x.com/order-17?a=1 or order 17", "order-17", ["order-17"]),
        ("我想申请退款吗", "申请退款", ["申请退款"]),
        ("Un cafe\u0301 crème", "café creme", ["cafe\u0301", "crème"]),
        ("أين الطَّلب؟", "طلب", ["الطَّلب"]),
        ("It costs $5, not 50", "$5", ["$5"]),
        ("nothing", "else", []),
    ],
)
def test_matches_are_located_in_the_text_as_typed(text, query, marked):
    assert [text[start:end] for start, end in locate(text, query)] == marked


@given(st.text(max_size=40), st.text(max_size=4), st.integers(0, 40))
def test_spans_are_in_order_and_apart(text, other, cut):
    edges = [edge for span in locate(text, f"{text[cut:]} {other}") for edge in span]

    assert edges == sorted(set(edges))
    assert all(0 <= edge <= len(text) for edge in edges)
