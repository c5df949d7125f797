"""A model and what it accepts, as plain values."""

from dataclasses import dataclass, field
from enum import StrEnum

from django.db import models

DEFAULT_DAILY_BUDGET = 5_000_000
DEFAULT_TIMEOUT_SECONDS = 120
ANSWER_TOKENS = 1_024
REASONING_TOKENS = 8_192

# Room for the schema, which is added to every prompt, and for the server's chat template.
_OVERHEAD_TOKENS = 500


class Kind(models.TextChoices):
    """All but Anthropic speak OpenAI's chat completions API."""

    COMPATIBLE = "compatible", "Any OpenAI-compatible server"
    OPENAI = "openai", "OpenAI"
    ANTHROPIC = "anthropic", "Anthropic"
    AZURE = "azure", "Azure OpenAI"
    OLLAMA = "ollama", "Ollama"
    VLLM = "vllm", "vLLM"
    LLAMA_CPP = "llama.cpp", "llama.cpp"


class Output(StrEnum):
    """How the server is asked for JSON, best first."""

    SCHEMA = "schema"
    JSON = "json"
    TEXT = "text"


@dataclass(frozen=True)
class Capabilities:
    output: Output = Output.SCHEMA
    temperature: bool = True
    limit_name: str = "max_tokens"
    reasons: bool = False
    """It thinks before it answers, and the thinking counts against the output limit."""

    rambles: bool = False
    """It has run on inside a text or list until it was cut off, so the schema must bound them."""

    context_tokens: int | None = None

    @classmethod
    def assumed_for(cls, kind: Kind) -> Capabilities:
        if kind in (Kind.OPENAI, Kind.AZURE):
            return cls(limit_name="max_completion_tokens")
        return cls(temperature=kind != Kind.ANTHROPIC)


@dataclass(frozen=True, kw_only=True)
class Model:
    """The model in effect for a project, or the one that unsaved settings describe."""

    kind: Kind = Kind.COMPATIBLE
    base_url: str
    name: str
    key: str = field(default="", repr=False)
    is_default: bool = False
    """Set by the server's operator, so its address is trusted."""

    capabilities: Capabilities = Capabilities()
    context_limit: int | None = None
    timeout: float = DEFAULT_TIMEOUT_SECONDS
    input_price: float | None = None
    output_price: float | None = None
    daily_budget: int | None = DEFAULT_DAILY_BUDGET
    masking: bool = True

    @property
    def context_tokens(self) -> int:
        known = [size for size in (self.context_limit, self.capabilities.context_tokens) if size]
        # Ollama cuts a longer prompt without saying so; other servers refuse it and name their size.
        return min(known, default=4_096 if self.kind == Kind.OLLAMA else 128_000)

    def output_limit(self, answer_tokens: int = ANSWER_TOKENS) -> int:
        wanted = answer_tokens + (REASONING_TOKENS if self.capabilities.reasons else 0)
        return min(wanted, self.context_tokens // (2 if self.capabilities.reasons else 4))

    def prompt_room(self, answer_tokens: int = ANSWER_TOKENS) -> int:
        """How many tokens, by `estimate_tokens`, the system and user text may take together."""
        return int((self.context_tokens - self.output_limit(answer_tokens)) * 0.95) - _OVERHEAD_TOKENS

    def cost(self, input_tokens: float, output_tokens: float) -> float | None:
        """In dollars; None unless both prices are set."""
        if self.input_price is None or self.output_price is None:
            return None
        return (input_tokens * self.input_price + output_tokens * self.output_price) / 1e6
