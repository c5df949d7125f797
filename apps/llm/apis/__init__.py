"""One module per model API. Each imports its SDK on first use, because that takes a second or more."""

from apps.llm.apis.anthropic_messages import AnthropicMessages
from apps.llm.apis.base import Api, Completion, Prompt
from apps.llm.apis.chat_completions import ChatCompletions
from apps.llm.values import Kind, Model

__all__ = ["Completion", "Prompt", "api_of"]


def api_of(model: Model) -> Api:
    return AnthropicMessages(model) if model.kind == Kind.ANTHROPIC else ChatCompletions(model)
