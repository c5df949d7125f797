"""Anthropic's messages API. It takes no temperature, and has no JSON mode short of a schema."""

from functools import lru_cache
from typing import Any

from msgspec import Struct
lazy from anthropic import Anthropic, APIError, transform_schema

from apps.core.http import http_client
from apps.llm.apis.base import NO_KEY, Api, Completion, Prompt
from apps.llm.errors import CutOff, MalformedReply, ModelError, PromptTooLong, Refusal
from apps.llm.values import DEFAULT_TIMEOUT_SECONDS, Output

_FAILURES: dict[str | None, tuple[type[ModelError], str]] = {
    "refusal": (Refusal, "The model declined to judge this conversation."),
    "max_tokens": (CutOff, "The reply reached its token limit before it was complete."),
    "model_context_window_exceeded": (PromptTooLong, "The prompt left the model no room to answer."),
    "schema_enforcement_failed": (MalformedReply, "The model could not keep to the schema."),
}


class _Block(Struct):
    type: str
    text: str = ""


class _Usage(Struct):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None


class _Reply(Struct):
    content: list[_Block]
    stop_reason: str | None = None
    usage: _Usage | None = None


class _Description(Struct):
    max_input_tokens: int | None = None


class AnthropicMessages(Api):
    def complete(self, prompt: Prompt) -> Completion:
        options: dict[str, Any] = {}
        if self.model.capabilities.output == Output.SCHEMA:
            options["output_config"] = {"format": {"type": "json_schema", "schema": transform_schema(prompt.schema)}}
        call = self._sdk().messages.with_streaming_response.create(
            model=self.model.name,
            max_tokens=prompt.output_limit,
            system=prompt.system,
            messages=[{"role": "user", "content": prompt.user}],
            timeout=self.timeout,
            **options,
        )
        reply = self.read(call, _Reply)
        usage, failure = reply.usage or _Usage(), _FAILURES.get(reply.stop_reason)
        inputs = (usage.input_tokens, usage.cache_creation_input_tokens, usage.cache_read_input_tokens)
        return Completion(
            "".join(block.text for block in reply.content if block.type == "text"),
            sum(filter(None, inputs)),
            usage.output_tokens,
            any(block.type.endswith("thinking") for block in reply.content),
            failure[0](failure[1]) if failure else None,
        )

    def context_tokens(self) -> int | None:
        call = self._sdk().models.with_streaming_response.retrieve(self.model.name, timeout=self.timeout)
        return self.read(call, _Description).max_input_tokens

    @property
    def sdk_error(self) -> type[Exception]:
        return APIError

    def _sdk(self) -> Anthropic:
        return _client(self.model.base_url, self.model.key, self.model.is_default)


@lru_cache(maxsize=64)
def _client(base_url: str, key: str, trusted: bool) -> Anthropic:
    transport = http_client(timeout=DEFAULT_TIMEOUT_SECONDS, trusted=trusted)
    client = Anthropic(
        base_url=base_url, api_key=key or NO_KEY, max_retries=0, http_client=transport, open_telemetry=False
    )
    # The constructor fills this from the environment, and has no argument that stops it.
    client._custom_headers = {}
    return client
