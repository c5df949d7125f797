"""Did each learning apply to the reply that it was given for, and what did it do to it?"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec

from apps.conversations.models import Learning
from apps.core.hashing import digest
from apps.evaluation.judges.asking import (
    BOOLEAN,
    IDS,
    PROMPT_VERSIONS,
    TEXT,
    Bench,
    Question,
    Schema,
    one_of,
    reason,
    record,
)
from apps.evaluation.judges.transcript import Line, as_data, clip_to_tokens, message_keys, render
from apps.evaluation.models import Diagnosis, Impact
from apps.evaluation.models.verdicts import JUDGED_KINDS
from apps.llm.errors import MalformedReply
from apps.llm.tokens import estimate_tokens

USES_PER_CALL = 25
TOKENS_PER_USE = 200
MAX_TRANSCRIPT_TOKENS = 8_000
MAX_TEXT_TOKENS = 2_000
MAX_EVIDENCE = 20

Findings = dict[int, dict[str, Any]]
"""Fields of `LearningVerdict`, by the place of the use in its batch. A use without a sound answer is absent."""


class Use(NamedTuple):
    line: Line
    learning: Learning

    @property
    def text_digest(self) -> str:
        return digest([self.learning.title, self.learning.text])


class _Relevance(msgspec.Struct):
    is_relevant: bool
    reason: str | None = None


class _Impact(msgspec.Struct):
    impact: str
    reason: str | None = None
    diagnosis: str | None = None
    diagnosis_reason: str | None = None
    evidence_ids: list[int] | None = None


_RELEVANCE = record(reason=TEXT, is_relevant=BOOLEAN)
_IMPACT = record(
    reason=TEXT,
    impact=one_of(*Impact.values),
    diagnosis=one_of(*sorted(Diagnosis.values, key=lambda value: value != Diagnosis.NO_ISSUE)),
    diagnosis_reason=TEXT,
    evidence_ids=IDS,
)


def find_uses(lines: Sequence[Line]) -> tuple[list[Use], list[Learning]]:
    """The uses that can be judged, and the learnings that cannot because their text is not known."""
    if not (ids := {pk for line in lines for pk in line.learnings}):
        return [], []
    learnings = Learning.objects.filter(kind__in=JUDGED_KINDS).in_bulk(ids)
    uses = [Use(line, learnings[pk]) for line in lines for pk in line.learnings if pk in learnings]
    return [use for use in uses if use.learning.text], [each for each in learnings.values() if not each.text]


def batches(bench: Bench, uses: Sequence[Use]) -> Iterator[Sequence[Use]]:
    size = max(1, min(USES_PER_CALL, bench.model.output_limit(USES_PER_CALL * TOKENS_PER_USE) // TOKENS_PER_USE))
    return (uses[start : start + size] for start in range(0, len(uses), size))


def relevance_question(bench: Bench, lines: Sequence[Line], uses: Sequence[Use]) -> Question[Findings]:
    def read(answer: Any, use: Use) -> dict[str, Any]:
        reply = msgspec.convert(answer, _Relevance)
        return {"is_relevant": reply.is_relevant, "relevance_reason": reason(reply.reason)}

    return _question(bench, "relevance", lines, uses, _RELEVANCE, read)


def impact_question(bench: Bench, lines: Sequence[Line], uses: Sequence[Use]) -> Question[Findings]:
    def read(answer: Any, use: Use) -> dict[str, Any]:
        reply = msgspec.convert(answer, _Impact)
        found = {"impact": Impact(reply.impact.strip().lower()), "impact_reason": reason(reply.reason)}
        if use.learning.kind == "profile":
            return found
        diagnosis = Diagnosis((reply.diagnosis or Diagnosis.UNKNOWN).strip().lower())
        if found["impact"] == Impact.NEGATIVE and diagnosis == Diagnosis.NO_ISSUE:
            raise ValueError("it says that the learning did harm and that nothing went wrong")
        return found | {
            "diagnosis": diagnosis,
            "diagnosis_reason": reason(reply.diagnosis_reason) or reason(reply.reason),
            "evidence_messages": message_keys(lines, reply.evidence_ids or ())[:MAX_EVIDENCE],
            "evidence_complete": not question.cuts,
        }

    question = _question(bench, "impact", lines, uses, _IMPACT, read)
    return question


def _question(
    bench: Bench,
    judge: str,
    lines: Sequence[Line],
    uses: Sequence[Use],
    verdict: Schema,
    read: Callable[[Any, Use], dict[str, Any]],
) -> Question[Findings]:
    # A key for each use, unlike a list, lets the server hold the model to answering every one exactly once.
    refs = {f"r{number}": use for number, use in enumerate(uses, 1)}
    schema = record(**{ref: {"$ref": "#/$defs/verdict"} for ref in refs}) | {"$defs": {"verdict": verdict}}
    version, answer_tokens = PROMPT_VERSIONS[judge], TOKENS_PER_USE * (len(uses) + 1)
    system = bench.instructions(judge, version)
    room = bench.room(system, schema, answer_tokens)

    whole = ["\n".join(filter(None, (use.learning.title, use.learning.text))) for use in uses]
    texts = [clip_to_tokens(text, min(MAX_TEXT_TOKENS, room // 3 // len(uses))) for text in whole]
    listed = "\n".join(
        as_data({"ref": ref, "reply_id": use.line.id, "kind": use.learning.kind, "text": text})
        for (ref, use), text in zip(refs.items(), texts, strict=True)
    )
    focus = [id for use in uses for id in (use.line.id, use.line.id - 1) if id]
    transcript, cuts = render(lines, min(MAX_TRANSCRIPT_TOKENS, room - estimate_tokens(listed)), focus=focus)
    if texts != whole:
        cuts += ("The text of a learning was shortened.",)
    user = f"{transcript}\n\n{listed}"
    return Question(judge, version, system, user, schema, partial(_read_each, refs, read), answer_tokens, cuts)


def _read_each(refs: dict[str, Use], read: Callable[[Any, Use], dict[str, Any]], answer: dict[str, Any]) -> Findings:
    findings, problem = {}, ""
    for place, (ref, use) in enumerate(refs.items()):
        try:
            findings[place] = read(answer.get(ref), use)
        except ValueError as error:
            problem = f"{ref}: {error}"[:200]
    if not findings:
        raise MalformedReply(f"The reply has no usable verdict on a learning. {problem}")
    return findings
