"""The tools that an agent called on the way to a reply."""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import islice
from typing import Any

from apps.connections.providers.records import Record
from apps.conversations.turns import USER
from apps.core.jsontext import encode

from .compile import Rule
from .dialects import TOOL, Call, Message, latest_first, read_message
from .pointers import Pointer, opened
from .reading import Reading
from .spans import SpanTree, is_model_call, is_trace_row
from .values import shortened

MAX_CALLS = 50
MAX_CALL_TEXT = 4_000
_MAX_NAME_LENGTH = 200
_MAX_STEPS = 1_000
_MAX_MODEL_CALLS = 6

_INPUT_KEYS = ("langfuse.observation.input", "traceloop.entity.input", "mlflow.spanInputs", "gen_ai.prompt")
_OUTPUT_KEYS = ("langfuse.observation.output", "traceloop.entity.output", "mlflow.spanOutputs", "gen_ai.completion")
_PROMPT_KEYS = ("gen_ai.input.messages", "llm.input_messages", "ai.prompt.messages", *_INPUT_KEYS)
_NAME_KEYS = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")
_ID_KEYS = ("gen_ai.tool.call.id", "ai.toolCall.id", "tool.id", "tool_call_id")
_ARGUMENT_KEYS = ("gen_ai.tool.call.arguments", "ai.toolCall.args", "tool_arguments", "gen_ai.input.messages")
_RESULT_KEYS = ("gen_ai.tool.call.result", "ai.toolCall.result", "tool_response", "gen_ai.output.messages")

Described = tuple[dict[str, Any], ...]


def tool_calls(reading: Reading, rule: Rule, listed: Described) -> Described:
    """What the turn's messages show, completed by its tool spans. `listed` is what a layout found in its messages."""
    calls = [Call(**call) for call in listed] if rule.turn_layout != "span" else _own_calls(reading, rule)
    if len(reading.tree.spans) == 1:
        return listed or (described(calls) if calls else ())
    tree = reading.tree
    start, end = (0, len(tree.spans)) if is_trace_row(reading.speaker) else tree.outline.extent(reading.speaker)
    tools, models = tree.once("tools", lambda: _places(tree))
    spans = tree.outline.spans
    first, last = bisect_left(models, start), bisect_left(models, end)
    # A tool's result goes to a second model call, so a single one has nothing to add.
    if not calls and last - first > 1:
        recent = models[max(first, last - _MAX_MODEL_CALLS) : last]
        calls = max((_asked_in(spans[place], tree) for place in recent), key=len)
    first = bisect_left(tools, start)
    run = [_run_in(spans[place], tree) for place in tools[first : first + MAX_CALLS] if place < end]
    return described(_merged(calls, run))


def paired(steps: Iterable[Message]) -> list[Call]:
    """Each request with its answer: the one with its id, else the next one."""
    calls: list[Call] = []
    unanswered: list[Call] = []
    for step in steps:
        for call in step.calls[: MAX_CALLS - len(calls)]:
            calls.append(call)
            if call.result is None and not call.error:
                unanswered.append(call)
        for answer in step.results:
            if asked := _take(unanswered, answer, by_name=False):
                asked.result, asked.error = answer.result, answer.error
    return calls


def described(calls: list[Call]) -> Described:
    return tuple(
        {
            "name": _text(call.name, _MAX_NAME_LENGTH),
            "arguments": _text(call.arguments, MAX_CALL_TEXT),
            "result": _text(call.result, MAX_CALL_TEXT),
            "error": _text(call.error or None, MAX_CALL_TEXT),
        }
        for call in calls[:MAX_CALLS]
    )


def _own_calls(reading: Reading, rule: Rule) -> list[Call]:
    speaker, tree = reading.speaker, reading.tree
    best = _asked_in(speaker, tree) if is_model_call(speaker) and not rule.fields["input"].reads_messages else []
    for name in ("input", "output"):
        field = rule.fields[name]
        if field.reads_messages and (pointer := reading.values[name][1]) and (span := reading.span_of(field)):
            best = max(best, _listed_at(pointer, span, tree), key=len)
    return best


# Many turns may share a span, so these three read each once. What they give must not be changed.
def _listed_at(pointer: Pointer, span: Record, tree: SpanTree) -> list[Call]:
    return tree.once((pointer, span["id"]), lambda: _since_the_user(pointer.get(span)))


def _asked_in(span: Record, tree: SpanTree) -> list[Call]:
    return tree.once(("asked", span["id"]), lambda: _since_the_user(_attribute(span, _PROMPT_KEYS, span["input"])))


def _run_in(span: Record, tree: SpanTree) -> Call:
    return tree.once(("run", span["id"]), lambda: _encoded(_tool_span(span)))


def _encoded(call: Call) -> Call:
    """With its objects and lists as JSON text, which each turn then only has to cut short."""
    values = (call.arguments, call.result, call.error)
    return Call(
        call.id, call.name, *[encode(one).decode() if one and type(one) in (dict, list) else one for one in values]
    )


def _since_the_user(value: Any) -> list[Call]:
    steps = []
    for message in islice(latest_first(value), _MAX_STEPS):
        steps.append(message)
        if message.role == USER and not message.results:
            break
    return [_encoded(call) for call in paired(reversed(steps))]


def _places(tree: SpanTree) -> tuple[list[int], list[int]]:
    """Where the tool spans and the model calls are in the outline."""
    outline = tree.outline
    tools: list[int] = []
    models: list[int] = []
    for place, span in enumerate(outline.spans):
        kind = span["span_attributes"].get("type")
        if kind not in ("tool", "llm") or span["id"] in tree.scoring:
            continue
        if kind == "llm":
            models.append(place)
        # A framework and a decorator may each log the same call, one inside the other.
        elif not (tools and outline.parents[place] == tools[-1] and _name(span) == _name(outline.spans[tools[-1]])):
            tools.append(place)
    return tools, models


def _tool_span(span: Record) -> Call:
    arguments = _unwrapped(_attribute(span, (*_ARGUMENT_KEYS, *_INPUT_KEYS), span["input"]))[0]
    wrapped = opened(arguments)
    if type(wrapped) is dict and "kwargs" in wrapped and not wrapped.get("args"):
        arguments = wrapped["kwargs"]
    result, error = _unwrapped(_attribute(span, (*_RESULT_KEYS, *_OUTPUT_KEYS), span["output"]))
    return Call(_attribute(span, _ID_KEYS, None), _name(span), arguments, result, span["error"] or error)


def _unwrapped(value: Any) -> tuple[Any, Any]:
    """A value and an error. Some frameworks dress a tool's arguments or result as a message."""
    inner = opened(value)
    message = read_message(inner[0] if type(inner) is list and len(inner) == 1 else inner)
    if message and message.role == TOOL and message.results:
        return message.results[0].result, message.results[0].error
    return value, None


def _name(span: Record) -> Any:
    return _attribute(span, _NAME_KEYS, span["span_attributes"].get("name"))


def _attribute(span: Record, keys: Iterable[str], otherwise: Any) -> Any:
    metadata = span["metadata"]
    if type(metadata.get("attributes")) is dict:  # Where Langfuse keeps those of a span that came by OTLP.
        metadata = metadata["attributes"]
    for key in keys:
        if key in metadata:
            return metadata[key]
    return otherwise


def _merged(asked: list[Call], run: list[Call]) -> list[Call]:
    merged = []
    for call in asked:
        span = _take(run, call, by_name=True) or call
        result = span.result if call.result is None else call.result
        merged.append(Call(call.id, call.name, call.arguments or span.arguments, result, call.error or span.error))
    return merged + run


def _take(calls: list[Call], wanted: Call, *, by_name: bool) -> Call | None:
    """Remove and give the call that is the wanted one. A framework may give a tool's span an id of its own."""
    possible = [call for call in calls if by_name or not (call.id and wanted.id)]
    named = [call for call in possible if call.name == wanted.name]
    found = (
        next((call for call in calls if wanted.id and call.id == wanted.id), None)
        or next((call for call in named if by_name and opened(call.arguments) == opened(wanted.arguments)), None)
        or next(iter(named if by_name else named or possible), None)
    )
    if found:
        calls[:] = [call for call in calls if call is not found]
    return found


def _text(value: Any, limit: int) -> str:
    return shortened("" if value is None else value if type(value) is str else encode(value).decode(), limit)
