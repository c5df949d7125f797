"""A model server that speaks OpenAI's chat completions API (under /v1) and Anthropic's messages API.

    with ModelStandIn(answer=lambda call: {"is_success": "refund" in call.user, ...}) as model:
        settings.TURNLIGHT_JUDGE_URL, settings.TURNLIGHT_JUDGE_MODEL = model.base_url, model.name
        model.cue(rate_limited(), Text("not JSON"))

`answer` returns a dict (sent as JSON), a string, a `Text`, a raw `Reply`, `DROP` or `HANG`. Cued values are used up
first, one a call. By default the answer is the plainest object that fits the schema.
"""

import json
import threading
from collections import deque
from dataclasses import dataclass

from tests.standins.server import Reply, StandIn

HANG = Reply()
"""No answer until the stand-in stops."""


@dataclass
class Text:
    """A reply's text and how it ended: `stop`, `length` or `refusal`."""

    text: str = ""
    ending: str = "stop"
    reasoning: str = ""


@dataclass
class Call:
    system: str
    user: str
    schema: dict
    body: dict
    headers: object

    @property
    def fields(self):
        """The answer's top-level keys, which tell one judge from another."""
        return set(self.schema.get("properties", ()))


def error(status, message, headers=None, **fields):
    return Reply({"error": {"message": message, "type": "invalid_request_error", **fields}}, status, headers or {})


def rate_limited(seconds=1):
    return error(429, "Rate limit reached.", {"Retry-After": str(seconds)}, code="rate_limit_exceeded")


def too_long(size=None):
    limit = f"This model's maximum context length is {size} tokens." if size else "Your input is too large."
    return error(400, limit, code="context_length_exceeded")


def plainest(schema, root=None):
    root = root or schema
    if "$ref" in schema:
        return plainest(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if options := schema.get("anyOf"):
        return None if {"type": "null"} in options else plainest(options[0], root)
    kinds = schema.get("type", [])
    if options := schema.get("enum"):
        return None if None in options else options[0]
    if kinds == "object":
        return {name: plainest(inner, root) for name, inner in schema["properties"].items()}
    if kinds == "string":
        return "Scripted." if schema.get("minLength") else ""
    return None if isinstance(kinds, list) else {"boolean": True, "integer": 0, "number": 0, "array": []}.get(kinds)


class ModelStandIn(StandIn):
    """`rejects` names parameters, or the formats `json_schema` and `json_object`, that get a 400."""

    name = "stand-in"

    def __init__(self, answer=None, *, key=None, rejects=(), context=None, reports_usage=True):
        super().__init__()
        self.answer = answer or (lambda call: plainest(call.schema))
        self.key, self.rejects, self.context, self.reports_usage = key, set(rejects), context, reports_usage
        self.base_url = f"{self.url}/v1"
        self.calls = []
        self.tokens = 0
        self._cues = deque()
        self._lock = threading.Lock()
        self._stopped = threading.Event()

    def cue(self, *answers):
        self._cues.extend(answers)

    def __exit__(self, *details):
        self._stopped.set()
        super().__exit__(*details)

    def respond(self, request):
        given = request.headers.get("X-Api-Key") or request.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.key and given != self.key:
            return error(401, f"Incorrect API key provided: {given}.", code="invalid_api_key")
        match request.method, request.path.split("/")[1:]:
            case "GET", ["v1", "models"]:
                return Reply({"object": "list", "data": [{"id": self.name, "max_model_len": self.context}]})
            case "GET", ["v1", "models", name]:
                return Reply({"type": "model", "id": name, "max_input_tokens": self.context})
            case "GET", ["api", "ps"]:
                return Reply({"models": [{"name": f"{self.name}:latest", "context_length": self.context}]})
            case "POST", ["v1", "chat", "completions"]:
                return self._complete(request, _chat_completion)
            case "POST", ["v1", "messages"]:
                return self._complete(request, _message)
        return error(404, "Unknown route.")

    def _complete(self, request, envelope):
        body = request.json()
        if refusal := self._check(body):
            return refusal
        texts = {message["role"]: message["content"] for message in body["messages"]}
        system = body.get("system") or texts.get("system", "")
        call = Call(system, texts["user"], json.loads(system.rpartition("\n")[2]), body, request.headers)
        read = (len(call.system) + len(call.user)) // 4
        if self.context and read > self.context:
            return too_long(self.context)
        with self._lock:
            self.calls.append(call)
            answer = self._cues.popleft() if self._cues else None
        answer = self.answer(call) if answer is None else answer
        if answer is HANG:
            self._stopped.wait()
        if isinstance(answer, Reply):
            return answer
        if not isinstance(answer, Text):
            answer = Text(answer if isinstance(answer, str) else json.dumps(answer))
        written = len(answer.text + answer.reasoning) // 4 + 1
        with self._lock:
            self.tokens += read + written
        reply = envelope(body["model"], answer, read, written)
        return Reply(reply if self.reports_usage else {key: reply[key] for key in reply.keys() - {"usage"}})

    def _check(self, body):
        wanted = body.get("response_format") or body.get("output_config", {}).get("format") or {}
        if names := self.rejects & body.keys():
            return error(400, f"Unsupported parameter: '{min(names)}' is not supported with this model.")
        if wanted.get("type") in self.rejects:
            return error(400, f"'response_format' of type '{wanted['type']}' is not supported with this model.")
        if wanted.get("json_schema", {}).get("strict") and not _is_strict(wanted["json_schema"]["schema"]):
            return error(400, "Invalid schema: every object must require all its properties and allow no others.")
        return None


def _is_strict(node):
    if isinstance(node, dict) and node.get("type") == "object":
        closed = node.get("additionalProperties") is False
        if not closed or set(node.get("required", ())) != set(node["properties"]):
            return False
    return all(map(_is_strict, node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()))


def _chat_completion(model, answer, read, written):
    refused = answer.ending == "refusal"
    message = {"role": "assistant", "content": None if refused else answer.text, "refusal": "No." if refused else None}
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": "stop" if refused else answer.ending}],
        "usage": usage | {"completion_tokens_details": {"reasoning_tokens": len(answer.reasoning) // 4}},
    }


def _message(model, answer, read, written):
    thinking = [{"type": "thinking", "thinking": answer.reasoning, "signature": "s"}] if answer.reasoning else []
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [*thinking, {"type": "text", "text": answer.text}],
        "stop_reason": {"stop": "end_turn", "length": "max_tokens", "refusal": "refusal"}[answer.ending],
        "stop_sequence": None,
        "usage": {"input_tokens": read, "output_tokens": written},
    }
