"""What a rejected or unfinished call says about the model."""

from dataclasses import replace
from typing import Any

from apps.llm.apis import Completion
from apps.llm.errors import CutOff, ModelError, RequestRejected, ServerFault
from apps.llm.replies import shows_thinking
from apps.llm.values import Capabilities, Kind, Model, Output

_MAX_CHARACTERS = 300
_BOUNDS = {"string": {"maxLength": _MAX_CHARACTERS}, "array": {"maxItems": 20}}
_OUTPUT_WORDS = ("response_format", "json_schema", "json_object", "output_config", "output format", "structured output")


def without_rejected_option(model: Model, error: ModelError) -> Capabilities | None:
    """Capabilities that leave out the parameter which the error names, if it names one."""
    if not isinstance(error, RequestRejected | ServerFault):
        return None
    accepts, said = model.capabilities, error.message.lower()
    if accepts.temperature and "temperature" in said:
        return replace(accepts, temperature=False)
    if accepts.output != Output.TEXT and any(word in said for word in (*_OUTPUT_WORDS, "grammar")):
        has_json_mode = accepts.output == Output.SCHEMA and model.kind != Kind.ANTHROPIC
        return replace(accepts, output=Output.JSON if has_json_mode else Output.TEXT)
    if accepts.limit_name in said and model.kind != Kind.ANTHROPIC:
        other = "max_completion_tokens" if accepts.limit_name == "max_tokens" else "max_tokens"
        return replace(accepts, limit_name=other)
    return None


def shown_by(completion: Completion, known: Capabilities) -> Capabilities:
    if not known.reasons and (completion.reasoned or shows_thinking(completion.text)):
        return replace(known, reasons=True)
    ran_on = isinstance(completion.failure, CutOff) and len(completion.text) > _MAX_CHARACTERS
    return replace(known, rambles=True) if ran_on and known.output == Output.SCHEMA else known


def bounded(schema: Any) -> Any:
    """Not the rule, because some servers reject these keywords and others stop a sentence halfway to obey them."""
    if isinstance(schema, list):
        return [bounded(item) for item in schema]
    if not isinstance(schema, dict) or "enum" in schema:
        return schema
    return _BOUNDS.get(str(schema.get("type")), {}) | {key: bounded(value) for key, value in schema.items()}


def was_truncated(prompt: str, input_tokens: int) -> bool:
    """Whether the server dropped part of the prompt without an error, as Ollama does.

    It then reports its context size or half of it, a power of two give or take a few, and that is fewer tokens than
    the prompt has words.
    """
    at_a_limit = any(abs(input_tokens - 2**power) <= 8 for power in range(10, 21))
    return at_a_limit and input_tokens < len(prompt.split())
