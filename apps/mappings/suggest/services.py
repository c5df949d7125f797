import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from rest_framework.exceptions import ValidationError

from apps.core.errors import Conflict, InvalidInput, check_revision
from apps.core.serializers import flatten_errors
from apps.llm.client import ask
from apps.llm.errors import ContradictoryReply, MalformedReply, ModelError, OverBudget, PromptTooLong
from apps.llm.services import model_for
from apps.llm.values import Model
from apps.mappings.engine import preview as previews
from apps.mappings.engine.compile import compile_mapping
from apps.mappings.engine.reasons import explain
from apps.mappings.language import VERSIONS, expand_definition
from apps.mappings.services import Definition, check_sample_digest, draft_mapping, engine_input
from apps.mappings.suggest import question, reply
from apps.streams.models import Sample, Stream

_MAX_FAULTS = 8


class Suggestion(NamedTuple):
    definition: Definition
    preview: dict[str, Any]
    rule_evidence: dict[str, str]
    model: str


def suggest_mapping(
    stream: Stream,
    *,
    expected_revision: int,
    sample: Sample,
    sample_digest: str,
    consent: bool,
    definition: Definition | None = None,
) -> Suggestion:
    """Asks the model, and once more if its mapping is invalid or makes no turn. `definition` is its starting point."""
    if not consent:
        raise InvalidInput(
            "A suggestion sends excerpts of the sample to the project's model. Set consent to true to allow that.",
            code="consent_required",
        )
    saved = draft_mapping(stream)
    check_revision("mapping", given=expected_revision, current=saved.revision)
    records, traces = engine_input(sample)
    check_sample_digest(previews.sample_digest(records, traces), given=sample_digest)
    required_model(stream)
    start = definition or saved.definition
    document = question.describe(records, traces, start)
    if not document["kinds"]:
        raise InvalidInput("The sample has no spans to describe to the model.", code="empty_sample")

    def preview(definition: Definition) -> dict[str, Any]:
        result = previews.preview(compile_mapping(definition), records, traces, now=time.time())
        return {**result, "mapping_revision": saved.revision}

    attempt = partial(_attempt, stream, preview, evaluation_only=start["evaluation_only"])
    first, rejected = attempt(document)
    if first and not rejected["faults"]:
        return first
    try:
        second, rejected = attempt({**document, "rejected": rejected})
    except ModelError, OverBudget:
        if not first:
            raise
        return first
    if valid := [each for each in (second, first) if each]:
        return max(valid, key=lambda each: each.preview["ready"])
    raise MalformedReply(f"The model gave no valid mapping in two tries. {rejected['faults'][0][:300]}")


def required_model(stream: Stream) -> Model:
    if model := model_for(stream.project_id):
        return model
    raise Conflict("This project has no model to ask. Choose one in the judge's settings.", code="no_model")


def _attempt(
    stream: Stream, preview: Callable[[Definition], dict[str, Any]], document: dict[str, Any], *, evaluation_only: bool
) -> tuple[Suggestion | None, dict[str, Any]]:
    """A suggestion if the answer is a valid mapping, and what to tell the model about the answer."""
    # Read afresh, since a failed call may have shown how small its context is.
    model = required_model(stream)
    try:
        answer = ask(
            model,
            stream.project_id,
            system=question.instructions(),
            user=question.fitted(document, model),
            schema=reply.SCHEMA,
            validate=reply.checked,
            purpose="suggest",
            answer_tokens=question.ANSWER_TOKENS,
        ).value
    except (MalformedReply, ContradictoryReply, PromptTooLong) as error:
        if not error.retryable:
            raise
        return None, {"faults": [error.message]}

    rules = reply.rules_of(answer)
    written = {"rules": rules, "unmatched": "excluded", "evaluation_only": evaluation_only}
    try:
        definition = expand_definition({**written, "version": VERSIONS[-1]})
    except ValidationError as error:
        faults = [f"{place}: {messages[0]}" for place, messages in flatten_errors(error.detail).items()]
        return None, {"rules": rules, "faults": faults[:_MAX_FAULTS]}
    definition, result = _in_lowest_version(definition, preview)
    suggestion = Suggestion(definition, result, reply.reasons_of(answer), model.name)
    return suggestion, {"rules": rules, "faults": _faults_of(result)}


def _in_lowest_version(
    definition: Definition, preview: Callable[[Definition], dict[str, Any]]
) -> tuple[Definition, dict[str, Any]]:
    result = preview(definition)
    try:
        plain = expand_definition({**definition, "version": VERSIONS[0]})
    except ValidationError:
        return definition, result
    plain_result = preview(plain)
    return (plain, plain_result) if plain_result["records"] == result["records"] else (definition, result)


def _faults_of(result: dict[str, Any]) -> list[str]:
    if result["ready"] and not any(rule["conflicted"] for rule in result["rule_coverage"]):
        return []
    faults = [f"{each['count']} spans: {'. '.join(explain(each['code']))}" for each in result["blockers"]]
    return faults[:_MAX_FAULTS] or ["No span of the sample meets a rule's conditions and holds a final reply."]
