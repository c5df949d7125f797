"""One structured call to a model, within the budget."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from django.db import connection
from rest_framework.exceptions import ValidationError

from apps.core import jsontext
from apps.core.serializers import flatten_errors
from apps.llm import budget
from apps.llm.adapting import bounded, shown_by, was_truncated, without_rejected_option
from apps.llm.apis import Completion, Prompt, api_of
from apps.llm.budget import Spent
from apps.llm.errors import CutOff, MalformedReply, ModelError, PromptTooLong, Timeout
from apps.llm.masking import mask_prompt
from apps.llm.pacing import pace_of
from apps.llm.replies import find_answer
from apps.llm.services import id_of, known_capabilities, remember_capabilities
from apps.llm.tokens import estimate_tokens
from apps.llm.values import ANSWER_TOKENS, Model
from apps.projects.models import Project

_TEMPLATE_TOKENS = 30
_SMALLEST_CONTEXT = 1_024


@dataclass(frozen=True)
class Answer[T]:
    value: T
    input_tokens: int
    output_tokens: int
    estimated: bool
    """The server did not report its usage."""

    cost: float | None
    model: Model
    """With whatever the call taught us about it."""

    prompt: str
    """The system and user text as they were sent."""


def ask[T](
    model: Model,
    project: Project | int,
    *,
    system: str,
    user: str,
    schema: dict[str, Any],
    validate: Callable[[dict[str, Any]], T],
    purpose: str,
    answer_tokens: int = ANSWER_TOKENS,
) -> Answer[T]:
    """Ask for an object of this JSON Schema. Call it outside any transaction. Raises `ModelError` or `OverBudget`.

    Every object in the schema should require all its properties and allow no others, as OpenAI's strict mode demands.
    Text from outside belongs in `user`; both texts together should fit `model.prompt_room(answer_tokens)`.
    `validate` turns the object into the answer's value. It raises `ContradictoryReply`, or, for a malformed one,
    ValueError or DRF's ValidationError.

    Unless the project has turned masking off, the model sees placeholders for the private values in both texts.
    A call is repeated only if it showed what the model needs: a parameter left out, room to think, or bounds.
    """
    if model.masking:
        system, user = mask_prompt(system, user)
    prompt = f"{system}\n\n{user}"
    # Some servers only enforce a schema without showing it to the model, and some ignore it.
    system = (
        f"{system}\n\nReply with one JSON object of this schema, and nothing else:\n{jsontext.encode(schema).decode()}"
    )
    call = _Call(model, id_of(project), purpose, jsontext.storable(system), jsontext.storable(user), schema)
    try:
        text = call.complete(answer_tokens)
        value = _validated(find_answer(text, keys=schema["properties"], prompt=user), validate)
    except ModelError as error:
        error.input_tokens, error.output_tokens = call.spent[:2]
        if isinstance(error, PromptTooLong):
            error.retryable = call.model.prompt_room(answer_tokens) < model.prompt_room(answer_tokens)
        raise
    return Answer(value, *call.spent, model.cost(*call.spent[:2]), call.model, prompt)


@dataclass
class _Call:
    model: Model
    project_id: int
    purpose: str
    system: str
    user: str
    schema: dict[str, Any]
    spent: Spent = Spent()  # noqa: RUF009

    def complete(self, answer_tokens: int) -> str:
        # An earlier call may have learnt something since the caller read the model.
        known = known_capabilities(self.model, self.project_id) or self.model.capabilities
        self.model = replace(self.model, capabilities=known)
        tried = {known}
        while True:
            try:
                completion = self._send(answer_tokens)
            except PromptTooLong as error:
                self._learn_context(error)
                raise
            except ModelError as error:
                simpler = without_rejected_option(self.model, error)
                if simpler is None or simpler in tried:
                    raise
                tried.add(simpler)
                self.model = replace(self.model, capabilities=simpler)
                continue
            shown = shown_by(completion, self.model.capabilities)
            surprised = shown != self.model.capabilities
            if shown != known:
                self.model, known = replace(self.model, capabilities=shown), shown
                remember_capabilities(self.model, self.project_id)
            if not completion.failure:
                return completion.text
            if not (surprised and isinstance(completion.failure, CutOff)):
                raise completion.failure

    def _send(self, answer_tokens: int) -> Completion:
        api = api_of(self.model)
        schema = bounded(self.schema) if self.model.capabilities.rambles else self.schema
        prompt = Prompt(self.system, self.user, schema, self.model.output_limit(answer_tokens))
        size = self._prompt_tokens()
        reservation = budget.reserve(self.model, self.project_id, size + prompt.output_limit)
        if not connection.in_atomic_block:
            # Hands a pooled connection back, so that slow calls cannot starve the rest.
            connection.close_if_unusable_or_obsolete()
        spent = Spent(size, 0, estimated=True)
        try:
            with pace_of(self.model).timing(self.model.timeout):
                completion = api.complete(prompt)
            spent = _usage_of(completion, size, prompt.output_limit)
        except ModelError as error:
            if not error.maybe_billed:
                spent = Spent()
            elif isinstance(error, Timeout):
                spent = Spent(size, prompt.output_limit, estimated=True)
            raise
        finally:
            budget.settle(reservation, self.model, spent, purpose=self.purpose)
            self.spent = Spent(
                self.spent.input_tokens + spent.input_tokens,
                self.spent.output_tokens + spent.output_tokens,
                self.spent.estimated or spent.estimated,
            )
        if not spent.estimated and was_truncated(f"{self.system} {self.user}", spent.input_tokens):
            cut = PromptTooLong(
                f"The server read only {spent.input_tokens:,} tokens of the prompt and dropped the rest."
            )
            cut.context_tokens = spent.input_tokens
            raise cut
        return completion

    def _learn_context(self, error: PromptTooLong) -> None:
        size = error.context_tokens
        if size and _SMALLEST_CONTEXT <= size < self.model.context_tokens:
            self.model = replace(self.model, capabilities=replace(self.model.capabilities, context_tokens=size))
            remember_capabilities(self.model, self.project_id)

    def _prompt_tokens(self) -> int:
        return estimate_tokens(self.system) + estimate_tokens(self.user) + _TEMPLATE_TOKENS


def _usage_of(completion: Completion, prompt_tokens: int, output_limit: int) -> Spent:
    read, written = (count if count and 0 < count < 2**31 else None for count in completion[1:3])
    guess = output_limit if completion.reasoned else estimate_tokens(completion.text)
    return Spent(read or prompt_tokens, written or guess, estimated=not read or bool(guess and not written))


def _validated[T](answer: dict[str, Any], validate: Callable[[dict[str, Any]], T]) -> T:
    try:
        return validate(answer)
    except ValidationError as error:
        field, messages = next(iter(flatten_errors(error.detail).items()))
        problem = f"{field}: {messages[0]}"
    except ValueError as error:
        problem = str(error)
    raise MalformedReply(f"The reply does not fit the schema. {problem[:200]}")
