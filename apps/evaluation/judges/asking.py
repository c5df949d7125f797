"""What the judges share: their prompts, their schemas, and the record of each call."""

import time
from collections.abc import Callable
from compression import zstd
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from string import Template
from typing import Any

from apps.core import jsontext
from apps.core.hashing import digest
from apps.evaluation.configuration import settings_of
from apps.evaluation.models import EvaluationSettings, JudgeCall
from apps.llm.client import ask
from apps.llm.errors import PromptTooLong
from apps.llm.services import model_for
from apps.llm.tokens import estimate_tokens
from apps.llm.values import Model

PROMPT_VERSIONS = {"session": "v1.0.0", "relevance": "v1.0.0", "impact": "v1.0.0", "tags": "v1.0.0"}
SHADOW_PROMPT_VERSIONS = ("v1.0.0", "v1.1.0")

MAX_PROMPT_TOKENS = 64_000
"""Even where the model could take more: past this, a verdict costs more without getting better."""

MIN_EVIDENCE_TOKENS = 150
ALWAYS_AFFORDABLE = 2_000
MAX_REASON_LENGTH = 4_000

Schema = dict[str, Any]

TEXT: Schema = {"type": "string"}
BOOLEAN: Schema = {"type": "boolean"}
IDS: Schema = {"type": "array", "items": {"type": "integer"}}


@dataclass(frozen=True)
class Question[T]:
    """A call that is ready to be made, or to be priced."""

    judge: str
    version: str
    system: str
    user: str
    schema: Schema
    read: Callable[[dict[str, Any]], T]
    answer_tokens: int
    """The most that the answer may take."""

    cuts: tuple[str, ...] = ()

    @property
    def prompt_tokens(self) -> int:
        return sum(map(estimate_tokens, (self.system, self.user, jsontext.encode(self.schema).decode())))


@dataclass(frozen=True)
class Bench:
    """A model and a rubric, saved or not."""

    model: Model
    settings: EvaluationSettings

    @classmethod
    def of(cls, project_id: int) -> Bench | None:
        model = model_for(project_id)
        return None if model is None else cls(model, settings_of(project_id))

    @property
    def project_id(self) -> int:
        return self.settings.project_id

    @cached_property
    def rubric(self) -> dict[str, Any]:
        names = ("agent_description", "success_definition", "tools")
        return {"prompt_version": PROMPT_VERSIONS["session"], **{name: getattr(self.settings, name) for name in names}}

    @cached_property
    def fingerprint(self) -> str:
        """Tells one judge version from another. Local servers give any model the same name, so the address counts."""
        return digest([self.model.base_url, self.model.name, self.rubric])

    def instructions(self, judge: str, version: str) -> str:
        settings = self.settings
        about = [f"About the agent:\n{settings.agent_description}"] if settings.agent_description.strip() else []
        if tools := [f"- {tool['tool_name']}: {tool['tool_description']}" for tool in settings.tools]:
            about.append("\n".join(["Its tools:", *tools]))
        return Template(_prompt_file(f"{judge}-{version}")).substitute(
            agent="\n\n".join(about) or "Nothing is known about the agent beyond the conversation.",
            success=settings.success_definition,
            tagging=settings.tagging_definition,
            transcript=_prompt_file("transcript"),
        )

    def room(self, system: str, schema: Schema, answer_tokens: int) -> int:
        """The tokens that are left for the evidence."""
        room = self.model.prompt_room(answer_tokens) - estimate_tokens(system)
        # The model's figure allows for a schema of the usual size.
        room -= max(0, estimate_tokens(jsontext.encode(schema).decode()) - 400)
        if room < MIN_EVIDENCE_TOKENS:
            raise PromptTooLong(
                f"The rubric leaves no room for a conversation in the model's {self.model.context_tokens:,} tokens. "
                "Shorten the description, the definition of success or the tools, or use a larger context."
            )
        # A call that no day's budget could hold would block the queue for good.
        affordable = max(self.model.daily_budget // 2, ALWAYS_AFFORDABLE) if self.model.daily_budget else room
        return min(room, affordable, MAX_PROMPT_TOKENS)

    def ask[T](self, question: Question[T], *, session_id: int, purpose: str | None = None) -> tuple[T, JudgeCall]:
        """The answer, and the record of the call, not yet saved. Raises `ModelError` or `OverBudget`."""
        answer = ask(
            self.model,
            self.project_id,
            system=question.system,
            user=question.user,
            schema=question.schema,
            validate=question.read,
            purpose=purpose or question.judge,
            answer_tokens=question.answer_tokens,
        )
        return answer.value, JudgeCall(
            session_id=session_id,
            judge=question.judge,
            prompt_version=question.version,
            model=self.model.name,
            input_tokens=answer.input_tokens,
            output_tokens=answer.output_tokens,
            tokens_estimated=answer.estimated,
            cuts=list(question.cuts),
            created_at=time.time(),
            packed_prompt=zstd.compress(answer.prompt.encode()),
        )


def record(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def one_of(*options: str) -> Schema:
    return {"type": "string", "enum": list(options)}


def or_null(schema: Schema) -> Schema:
    return {"anyOf": [schema, {"type": "null"}]}


def reason(text: str | None) -> str:
    return (text or "").strip()[:MAX_REASON_LENGTH]


@cache
def _prompt_file(name: str) -> str:
    return (files(__package__) / "prompts" / f"{name}.txt").read_text(encoding="utf-8").strip()
