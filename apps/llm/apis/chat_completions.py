"""OpenAI's chat completions API, which Azure, Ollama, vLLM, llama.cpp and most hosts also speak."""

from functools import lru_cache
from typing import Any

from msgspec import Struct, field
lazy from openai import APIError, OpenAI

from apps.core.http import http_client
from apps.llm.apis.base import NO_KEY, Api, Completion, Prompt, decoded
from apps.llm.errors import CutOff, MalformedReply, ModelError, Refusal
from apps.llm.values import DEFAULT_TIMEOUT_SECONDS, Kind, Output


class _Part(Struct):
    type: str = "text"
    text: str = ""


class _Message(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None


class _Choice(Struct):
    message: _Message = field(default_factory=_Message)
    finish_reason: str | None = None


class _Details(Struct):
    reasoning_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    completion_tokens_details: _Details | None = None


class _Reply(Struct):
    choices: list[_Choice]
    usage: _Usage | None = None


class _Meta(Struct):
    n_ctx: int | None = None


class _Listed(Struct):
    id: str = ""
    name: str = ""
    max_model_len: int | None = None  # vLLM
    context_length: int | None = None  # Ollama, OpenRouter
    context_window: int | None = None  # Groq
    meta: _Meta | None = None  # llama.cpp


class _Listing(Struct):
    data: list[_Listed] = []
    models: list[_Listed] = []


class ChatCompletions(Api):
    def complete(self, prompt: Prompt) -> Completion:
        accepts = self.model.capabilities
        options: dict[str, Any] = {accepts.limit_name: prompt.output_limit}
        if accepts.temperature:
            options["temperature"] = 0
        if accepts.output == Output.SCHEMA:
            schema = {"name": "answer", "strict": True, "schema": prompt.schema}
            options["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif accepts.output == Output.JSON:
            options["response_format"] = {"type": "json_object"}
        messages: Any = [{"role": "system", "content": prompt.system}, {"role": "user", "content": prompt.user}]
        create = self._sdk().chat.completions.with_streaming_response.create
        reply = self.read(create(model=self.model.name, messages=messages, timeout=self.timeout, **options), _Reply)
        if not reply.choices:
            raise MalformedReply("The reply is empty.")
        choice, usage = reply.choices[0], reply.usage or _Usage()
        text, details = choice.message.content or "", usage.completion_tokens_details or _Details()
        return Completion(
            text if isinstance(text, str) else "".join(part.text for part in text if part.type == "text"),
            usage.prompt_tokens,
            usage.completion_tokens,
            bool(details.reasoning_tokens or choice.message.reasoning or choice.message.reasoning_content),
            _failure_of(choice),
        )

    def context_tokens(self) -> int | None:
        name, url = self.model.name, f"{self.model.base_url}/models"
        if self.model.kind == Kind.OLLAMA:
            # Only its list of loaded models has the size that is really in use.
            url = self.model.base_url.removesuffix("/v1") + "/api/ps"
        with self.naming_failures():
            body = self._sdk().get(url, cast_to=bytes, options={"timeout": self.timeout})
        listing = decoded(body, _Listing)
        listed = listing.data or listing.models
        for entry in listed:
            # llama.cpp serves one model under any name.
            if {entry.id, entry.name} & {name, f"{name}:latest"} or (len(listed) == 1 and entry.meta):
                return (
                    entry.max_model_len or entry.context_length or entry.context_window or (entry.meta or _Meta()).n_ctx
                )
        return None

    @property
    def sdk_error(self) -> type[Exception]:
        return APIError

    def _sdk(self) -> OpenAI:
        return _client(self.model.base_url, self.model.key, self.model.is_default)


def _failure_of(choice: _Choice) -> ModelError | None:
    if choice.message.refusal or choice.finish_reason == "content_filter":
        return Refusal("The model declined to judge this conversation.")
    if choice.finish_reason == "length":
        return CutOff("The reply reached its token limit before it was complete.")
    return None


@lru_cache(maxsize=64)
def _client(base_url: str, key: str, trusted: bool) -> OpenAI:
    transport = http_client(timeout=DEFAULT_TIMEOUT_SECONDS, trusted=trusted)
    client = OpenAI(base_url=base_url, api_key=key or NO_KEY, max_retries=0, http_client=transport)
    # The constructor fills these from the environment, and has no argument that stops it.
    client.admin_api_key = client.organization = client.project = None
    client._custom_headers = {}
    return client
