import json
import re
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.evaluation.judges.transcript import as_data, clip
from apps.llm.masking import mask, mask_prompt
from apps.llm.masking.placeholders import NOTE

# Put together here, so that no secret scanner takes this file for a leak.
NOISE = "Zk3Qx9LmT2vB7nR4cW8yH1pD6sF0gJ5a"
PRIVATE_KEY = "\n".join(
    ["-----BEGIN RSA " + "PRIVATE KEY-----", *[NOISE * 2] * 20, "Ab3=", "-----END RSA PRIVATE KEY-----"]
)

# The value stands between « and ».
PRIVATE = {
    "CARD": [
        "Use «4111111111111111».",
        "Pay for my order: «4111 1111 1111 1111» 12/27 123",
        "«5555-5555-5555-4444», please",
        "amex «3782 822463 10005» or nothing",
        "Room 1204 «4242 4242 4242 4242»",
        "card id «6011111111111117»",
        "«2223003122003222»",
        "«6205 5000 0000 0000 004»",
        "«4111\u00a01111\u00a01111\u00a01111»",
        "卡号«４１１１１１１１１１１１１１１１»谢谢",
        "name,card\nAna,«4111111111111111»,12",
        "7,«4111111111111111»",
        '{"number": «4111111111111111»}',
    ],
    "EMAIL": [
        "Write to «ana.maria+shop@mail.example.co.uk».",
        "<«o'brien@example.ie»>",
        "'«a@example.com»'",
        "First line\n«nadia@example.com»\tnext",
        "«josé@españa.example»",
        "我的邮箱是«li@example.cn»谢谢",
        "https://example.com/?to=«ana%40example.com»&x=1",
    ],
    "PHONE": [
        "I am on «+1 (415) 555-0132».",
        "«+14155550132»",
        "«+44 (0)20 7946 0958» after six",
        "«(+49) 30 901820»",
        "«0044 20 7946 0958»",
        "«+33.6.12.34.56.78»",
        "«+91 98765 43210»",
        "«(415) 555-0132»",
        "It is «415-555-0132», or «415.555.0132»",
        "«1-800-555-0199»",
        "«415 555 0132» works",
        "«020 7946 0958»",
        "«07700 900123»",
        "«06 12 34 56 78»",
        "«090-1234-5678»",
        "«(02) 9876 5432»",
        "Call me at «4155550132».",
        "my number is «555-0132»",
        "Phone: «98765 43210»",
        '{"phone_number": "«4155550132»"}',
        '{"mobileNumber":«4155550132»}',
        "What is your phone number?\nSure, «4155550132»",
        "我的手机号码是«13800138000»",
        "«415-555-0132» «415-555-0132»",
    ],
    "KEY": [
        f"Try «sk-proj-{NOISE}».",
        f"«sk_live_{NOISE}»",
        f"«ghp_{NOISE}»",
        f"«xoxb-1234-{NOISE}»",
        "id «AKIA" + "IOSFODNN7EXAMPLE»",
        f"«eyJ{NOISE}.eyJ{NOISE}.{NOISE}»",
        f"Authorization: Bearer «Ab3dEf7h.{NOISE}»",
        f"MY_API_KEY=«{NOISE}»",
        f'{{"client_secret": "«{NOISE}»", "n": 1}}',
        f"https://example.com/?access_token=«{NOISE}»&page=2",
        "My password is «hunter2!». I typed «hunter2!» twice",
        '{"password": "«correct horse»"}',
        "postgres://app:«s3cret»@localhost/db",
        f"Here:\n«{PRIVATE_KEY}»\nThanks",
        f"İİİ token: «{NOISE}»",
    ],
}
PLAIN = [
    "Order 4111111111111112 and order #4111111111111111",
    "Order 112-4455667-8899001, tracking 1Z999AA10123456784 and 9400 1118 9922 3197 4284 90",
    "Your order number is 415-555-0132.",
    "The phone order 4155550132 ships today; the phone costs 1299000 won.",
    "Item 4983901480 for credit_card_4421486, gift_card_7504069, #W2378156, flight HAT069",
    "On 2026-03-01, 01-03-2026 14:30, 01.03.2026 15 people, 03/01/2026, 05 03 2026, 2026-03-01T10:00:00.123456+01:00",
    "Call me on 2026-03-01 or call 01.03.2026",
    "At 1772359300, 1772359300123 and 1772359300123456",
    "$1,234,567.89, 1 234 567,89 €, 1.234.567.890, +1234567.89, -4155550132 and 0.4111111111111111",
    "250+14155550132 = 14155550382; 500 +25000000; 1000 - 250 - 125 = 625; 12345678*9; (100) + 200 - 3000",
    "100 200 300 4000 5000",
    "41111111-1111-1111-8111-111111111111 and 550e8400-e29b-41d4-a716-446655440000",
    "a716446655440000e29b4111111111111111ff and ORD-415-555-0132",
    "192.168.100.200, version 10.15.7.1234, ISBN 0-306-40615-2 and 978-0-306-40615-7, ZIP 02134-1234",
    "npm i left-pad@1.3.0, icon@2x.png, git@github.com:a/b.git, @ana, 3 @ 4.50",
    "I forgot my password. The password is wrong, and the token is expired. Password: required",
    'max_tokens: 4096, "token": "the", api_key = os.environ, task-list-management, sk-learn-compatible-estimator',
    '"time_to_first_token": 0.5929999351501465',
    "A basic understanding of bearer instruments; basic economy",
]
CASES = [(kind, text) for kind, texts in PRIVATE.items() for text in texts]


def bare(marked):
    return re.sub("[«»]", "", marked)


def wrapped(text):
    """As a tool call's arguments stand in a prompt, from a client that escapes all it may."""
    return as_data({"text": text, "arguments": json.dumps({"note": text}).replace("/", "\\/").replace("@", "\\u0040")})


@pytest.mark.parametrize(("kind", "marked"), CASES, ids=range(len(CASES)))
def test_a_private_value_is_replaced_whole_however_deep_in_json(kind, marked):
    expected = re.sub("«[^»]*»", f"[{kind}_1]", marked)

    assert mask(bare(marked)) == expected
    outer = json.loads(mask(wrapped(bare(marked))))
    assert outer["text"] == json.loads(outer["arguments"])["note"] == expected


@pytest.mark.parametrize("text", PLAIN, ids=range(len(PLAIN)))
def test_what_a_judge_needs_is_left_alone(text):
    assert mask(text) == text
    assert mask(wrapped(text)) == wrapped(text)


def test_equal_values_get_equal_placeholders_and_a_typo_gets_another():
    said = "Ana@Example.com, +44 20 7946 0958, (415) 555-0132, 4111 1111 1111 1111"
    used = f"{quote('ana@example.com')}, 02079460958, 14155550132, order 4111111111111111"
    mistyped = "anna@example.com, +44 20 7946 0959, (615) 555-0132, 4242 4242 4242 4242"

    assert mask(f"{said}\n{used}\n{mistyped}").splitlines() == [
        "[EMAIL_1], [PHONE_1], [PHONE_2], [CARD_1]",
        "[EMAIL_1], [PHONE_1], [PHONE_2], order [CARD_1]",
        "[EMAIL_2], [PHONE_3], [PHONE_4], [CARD_2]",
    ]


def test_a_placeholder_that_the_text_already_has_is_not_given_again():
    assert mask("[EMAIL_1] is not ana@example.com") == "[EMAIL_1] is not [EMAIL_2]"


def test_the_rubric_and_the_conversation_share_their_placeholders():
    system, user = mask_prompt("Send them to help@example.com.", "From ana@example.com to help@example.com")

    assert (system, user) == (f"Send them to [EMAIL_1].\n\n{NOTE}", "From [EMAIL_2] to [EMAIL_1]")
    assert mask_prompt("Judge.", "Hello") == ("Judge.", "Hello")


@pytest.mark.parametrize("value", ["4111 1111 1111 1111", "zxqv.wkyj@zqzq.qq", "+44 20 7946 0958", f"sk-{NOISE}"])
def test_shortening_a_message_leaves_no_half_of_a_value(value):
    text = f"{'a ' * 15}{value}{' a' * 60} {value}{' a' * 5}"
    for limit in range(1, len(text)):
        shown = re.sub(r"\[[^]]*\]", "", mask(clip(text, limit)))
        assert set(shown) <= set("a "), limit


def test_both_ends_of_a_private_key_that_was_cut_are_masked():
    assert NOISE[:16] not in mask(clip(PRIVATE_KEY, 1_200))


FRAGMENTS = st.sampled_from([bare(text) for _, text in CASES]) | st.text('\\"nu0@.+-/ %4\n:=', max_size=8)


@settings(max_examples=200)
@given(st.lists(FRAGMENTS, max_size=6))
def test_a_prompt_stays_json_whatever_stands_side_by_side(parts):
    assert json.loads(mask(as_data({"a": "".join(parts), "b": parts[-1:]}))).keys() == {"a", "b"}


def test_labelled_sessions_lose_their_addresses_and_nothing_else(shared):
    lines = [line for path in (shared / "data/labelled").glob("*-sessions.jsonl") for line in path.open()]
    address = re.compile(r"[\w.]+@[\w.]+\w")

    assert sum(bool(address.search(line)) for line in lines) > 20
    for line in lines:
        assert re.sub(r"\[EMAIL_\d\]", "", mask(line)) == address.sub("", line)
