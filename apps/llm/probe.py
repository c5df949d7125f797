"""Finds out what a model accepts."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from apps.llm.apis import api_of
from apps.llm.client import ask
from apps.llm.errors import ModelError
from apps.llm.services import id_of, remember_capabilities
from apps.llm.values import Capabilities, Model
from apps.projects.models import Project

_SCHEMA = {
    "type": "object",
    "properties": {"ready": {"type": "boolean"}},
    "required": ["ready"],
    "additionalProperties": False,
}


def probe(model: Model, project: Project | int) -> Model:
    """The model with the capabilities found, which are also stored. Makes one small paid call; raises as `ask` does."""
    # The context size is kept for now, so that a probe which fails does not lose it.
    afresh = replace(Capabilities.assumed_for(model.kind), context_tokens=model.capabilities.context_tokens)
    remember_capabilities(replace(model, capabilities=afresh), id_of(project))
    model = ask(
        model,
        project,
        system="This is a connection test.",
        user='Set "ready" to true.',
        schema=_SCHEMA,
        validate=_any_answer,
        purpose="test",
    ).model
    # Most servers do not tell their context size; then it is learnt from the first prompt that is too long.
    size = None
    with suppress(ModelError):
        size = max(0, api_of(model).context_tokens() or 0) or None
    model = replace(model, capabilities=replace(model.capabilities, context_tokens=size))
    remember_capabilities(model, id_of(project))
    return model


def _any_answer(answer: dict[str, Any]) -> dict[str, Any]:
    return answer
