import socket
import traceback

import pytest
from anthropic.types import Message
from django.db import connection
from openai.types.chat import ChatCompletion

from apps.llm import errors
from apps.llm.models import ModelSettings
from apps.llm.probe import probe
from apps.llm.services import model_for
from apps.llm.values import Capabilities, Kind, Output
from tests.llm.conftest import FAILED, KEY, SCHEMA, judge, use
from tests.standins import model as stand_in
from tests.standins.model import HANG, Text, error, rate_limited, too_long
from tests.standins.server import DROP, Reply


def test_an_answer_comes_with_the_tokens_that_the_server_counted(project, either_api):
    answer = judge(project)

    assert answer.value == FAILED
    assert (answer.input_tokens + answer.output_tokens, answer.estimated) == (either_api.tokens, False)
    (call,) = either_api.calls
    assert call.user == "Where is my refund?"
    sent = (
        call.body["output_config"]["format"] if "system" in call.body else call.body["response_format"]["json_schema"]
    )
    assert sent["schema"] == SCHEMA


@pytest.mark.parametrize("ending", ["stop", "length", "refusal"])
def test_the_stand_in_answers_in_the_shapes_of_the_sdks(ending):
    answer = Text("Yes.", ending, reasoning="Let me see.")

    assert ChatCompletion.model_validate(stand_in._chat_completion("m", answer, 3, 2)).usage.total_tokens == 5
    assert Message.model_validate(stand_in._message("m", answer, 3, 2)).content[1].text == "Yes."


FAULTS = [
    (DROP, errors.Unreachable, True),
    (rate_limited(), errors.RateLimited, True),
    (error(429, "You exceeded your quota.", code="insufficient_quota"), errors.OutOfCredit, False),
    (error(403, f"{KEY} may not."), errors.KeyRefused, False),
    (error(500, f"Failed for {KEY}"), errors.ServerFault, True),
    (error(529, "Overloaded"), errors.ServerFault, True),
    (Reply(b"<html>Gateway</html>", 504), errors.Timeout, True),
    (error(404, "No such model."), errors.ModelNotFound, False),
    (Reply(b"", 307, {"Location": "/v1/elsewhere"}), errors.ModelNotFound, False),
    (error(400, f"Bad header {KEY}"), errors.RequestRejected, False),
    (error(400, "Filtered.", code="content_filter"), errors.Refusal, False),
    (too_long(), errors.PromptTooLong, False),
    (Text(ending="refusal"), errors.Refusal, False),
    (Text('{"is_success": true, "reason": ""}', "length"), errors.CutOff, True),
    (Reply(b"<html>Welcome</html>"), errors.MalformedReply, True),
    (Reply({"choices": [], "content": []}), errors.MalformedReply, True),
    (Reply(b" " * 9_000_000), errors.MalformedReply, True),
    ("It went well.", errors.MalformedReply, True),
    ({"is_success": "yes"}, errors.MalformedReply, True),
    ({"is_success": True, "reason": "It failed."}, errors.ContradictoryReply, True),
]


def test_each_fault_is_a_named_error_after_one_request_and_never_quotes_the_key(project, either_api):
    for number, (fault, expected, retryable) in enumerate(FAULTS, 1):
        either_api.cue(fault)

        with pytest.raises(errors.ModelError) as raised:
            judge(project)

        assert (type(raised.value), raised.value.retryable) == (expected, retryable), fault
        assert KEY not in "".join(traceback.format_exception(raised.value))
        assert len(either_api.requests) == number


def test_a_rate_limit_says_how_long_to_wait(project, either_api):
    either_api.cue(rate_limited(17))

    with pytest.raises(errors.RateLimited) as raised:
        judge(project)

    assert raised.value.retry_after == 17


def test_a_silent_server_is_a_timeout_that_is_not_free(project, server):
    use(project, server, timeout=1).cue(HANG)

    with pytest.raises(errors.Timeout) as raised:
        judge(project)

    assert raised.value.input_tokens > 50
    assert raised.value.output_tokens == server.calls[0].body["max_tokens"]


def test_a_closed_port_is_unreachable_and_free(project, settings):
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        settings.TURNLIGHT_JUDGE_URL = f"http://127.0.0.1:{bound.getsockname()[1]}/v1"
        settings.TURNLIGHT_JUDGE_MODEL = "any"

        with pytest.raises(errors.Unreachable) as raised:
            judge(project)

    assert raised.value.input_tokens == 0


def test_unstorable_characters_go_out_and_come_back_as_replacements(project, either_api):
    either_api.cue('{"is_success": false, "reason": "a\\u0000b\\ud83d"}')

    answer = judge(project, user="Thanks \ud83d")

    assert (either_api.calls[0].user, answer.value["reason"]) == ("Thanks \ufffd", "a\ufffdb\ufffd")


@pytest.mark.parametrize(
    ("rejects", "found"),
    [
        (["temperature", "max_tokens"], Capabilities(temperature=False, limit_name="max_completion_tokens")),
        (["json_schema"], Capabilities(output=Output.JSON)),
        (["response_format"], Capabilities(output=Output.TEXT)),
    ],
)
def test_a_rejected_parameter_is_left_out_from_then_on(project, server, settings, rejects, found):
    settings.TURNLIGHT_JUDGE_URL, settings.TURNLIGHT_JUDGE_MODEL = server.base_url, server.name
    settings.TURNLIGHT_JUDGE_KEY, server.rejects = KEY, set(rejects)

    assert judge(project).value == FAILED
    server.requests.clear()
    judge(project)

    assert model_for(project).capabilities == found
    assert (len(server.requests), len(server.calls)) == (1, 2)


def test_a_guess_that_did_not_help_is_not_remembered(project, server):
    use(project, server).rejects = {"max_tokens", "max_completion_tokens"}

    with pytest.raises(errors.RequestRejected):
        judge(project)

    assert (len(server.requests), model_for(project).capabilities) == (2, Capabilities())


def test_a_model_that_spent_its_limit_on_thinking_gets_more_room(project, either_api):
    either_api.cue(Text("", "length", reasoning="Hmm. " * 800))

    answer = judge(project)

    assert [call.body["max_tokens"] for call in either_api.calls] == [1_024, 9_216]
    assert answer.input_tokens + answer.output_tokens == either_api.tokens
    assert model_for(project).capabilities.reasons


def test_a_prompt_that_leaves_no_room_for_thinking_can_be_refitted(project, server):
    use(project, server, context_limit=8_192).cue(Text("<think>Hmm", "length"), too_long(8_192))

    with pytest.raises(errors.PromptTooLong) as raised:
        judge(project)

    assert raised.value.retryable


def test_a_model_that_runs_on_gets_a_bounded_schema_once(project, server):
    endless = Text('{"reason": "' + "and so on " * 400, "length")
    use(project, server).cue(endless, FAILED, endless)

    assert judge(project).value == FAILED
    with pytest.raises(errors.CutOff):
        judge(project)

    schemas = [call.body["response_format"]["json_schema"]["schema"] for call in server.calls]
    assert [schema["properties"]["reason"].get("maxLength") for schema in schemas] == [None, 300, 300]


@pytest.mark.parametrize(
    "fault",
    [
        too_long(8_192),
        error(400, "prompt is too long: 9000 tokens > 8192 maximum"),
        error(400, "request (9000 tokens) exceeds the available context size (8192 tokens)", n_ctx=8_192),
    ],
)
def test_an_overlong_prompt_teaches_the_context_size_once(project, server, fault):
    use(project, server).cue(fault, fault)

    for can_be_refitted in (True, False):
        with pytest.raises(errors.PromptTooLong) as raised:
            judge(project)
        assert raised.value.retryable is can_be_refitted

    assert model_for(project).context_tokens == 8_192


def test_a_prompt_that_the_server_cut_without_a_word_gives_no_answer(project, server):
    use(project, server).cue(
        Reply(stand_in._chat_completion("m", Text('{"is_success": true, "reason": ""}'), 2_050, 9))
    )

    with pytest.raises(errors.PromptTooLong) as raised:
        judge(project, user="refund please " * 3_000)

    assert raised.value.retryable
    assert model_for(project).context_tokens == 2_050


@pytest.mark.parametrize("kind", [Kind.VLLM, Kind.OLLAMA, Kind.ANTHROPIC])
def test_a_probe_stores_what_the_model_accepts(project, server, kind):
    use(project, server, kind=kind).cue({"ready": True})
    server.rejects, server.context = {"response_format", "output_config", "temperature"}, 32_768

    probed = probe(model_for(project), project)

    assert probed.capabilities == Capabilities(Output.TEXT, temperature=False, context_tokens=32_768)
    assert model_for(project) == probed


@pytest.mark.django_db(transaction=True)
def test_no_transaction_or_pooled_connection_is_held_during_the_call(project, server):
    use(project, server)
    ours, seen = connection._connections["default"], []
    server.answer = lambda call: seen.append((ours.in_atomic_block, ours.connection is not None)) or FAILED

    judge(project)

    assert seen == [(False, connection.vendor == "sqlite")]
    assert ModelSettings.objects.count() == 1
