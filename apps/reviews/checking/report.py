"""A check's results as lines of text."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence

from apps.evaluation.figures.statistics import Estimate, rate
from apps.evaluation.judges.shadow import Preference, agreed
from apps.llm.values import Model
from apps.reviews.agreement import Pairing, agreement_of
from apps.reviews.checking.cases import LabelledPair, LabelledSession
from apps.reviews.checking.running import Result

MOST_PARTS = 10


def outcome(result: Result) -> str:
    if result.error:
        return f"judge error: {result.error.message}"
    known, judged = _answers(result)
    return f"{'agrees' if known == judged else 'disagrees'} (labelled {known}, judged {judged})"


def report(results: Sequence[Result], *, cases: int, model: Model, seconds: float) -> Iterator[str]:
    answered = [result for result in results if not result.error]
    errors = Counter(result.error.code for result in results if result.error)
    yield _row("Judge", model.name)
    yield _row("Answered", f"{len(answered)} of {cases}")
    kinds = ", ".join(f"{count} {code}" for code, count in errors.most_common())
    yield _row("Judge errors", f"{errors.total()} ({kinds}), left out of the scores" if errors else "0")
    if shortened := sum(result.shortened for result in answered):
        yield _row("Shortened to fit", str(shortened))
    if answered:
        yield ""
        yield from _scores(answered)
    read, written = sum(r.input_tokens for r in results), sum(r.output_tokens for r in results)
    cost = model.cost(read, written)
    yield ""
    yield _row("Tokens", f"{read:,} in, {written:,} out" + " (estimated)" * any(r.estimated for r in results))
    yield _row("Cost", "unknown: the judge settings have no prices" if cost is None else f"${cost:,.4f}")
    yield _row("Time", f"{seconds:,.0f} s")


def _scores(answered: Sequence[Result]) -> Iterator[str]:
    pairings = _pairings(answered, _answers)
    yield from _agreement("", pairings)
    answer, count = Counter(pairing.known for pairing in pairings).most_common(1)[0]
    yield _row(f'Always "{answer}" would get', f"{count / len(pairings):.1%}")
    table = Counter(pairing[:2] for pairing in pairings)
    for known in sorted({str(pairing.known) for pairing in pairings}):
        judged = sorted(f"{judged} {count}" for (label, judged), count in table.items() if label == known)
        yield _row(f"Labelled {known}", f"judged {', '.join(judged)}")
    if answered[0].preferences:
        sides = [tuple(map(_side, result.preferences)) for result in answered]
        for place, first in enumerate("ab"):
            hits = sum(side[place] == pairing.known for side, pairing in zip(sides, pairings, strict=True))
            yield _row(f"Agreement, {first} shown first", _share(rate(hits, len(sides))))
        yield _row("Changed with the order", _share(rate(sum(one != other for one, other in sides), len(sides))))
    for title, answers in (("Escalated: ", _escalations), ("Any correction: ", _corrections)):
        if labelled := [pairing for pairing in _pairings(answered, answers) if pairing.known is not None]:
            yield from _agreement(title, labelled)
    parts = Counter(result.case.part for result in answered)
    if 1 < len(parts) <= min(MOST_PARTS, len(answered) // 2):
        for part in sorted(parts):
            yield from _agreement(f"{part}: ", _pairings([r for r in answered if r.case.part == part], _answers))


def _agreement(title: str, pairings: Sequence[Pairing]) -> Iterator[str]:
    agreement, kappa = agreement_of(pairings)
    yield _row(f"{title}agreement" if title else "Agreement", _share(agreement))
    yield _row(
        f"{title}kappa" if title else "Kappa",
        f"{kappa.value:z.2f} (95% interval {kappa.low:z.2f} to {kappa.high:z.2f})"
        if kappa
        else "undefined: every label is the same",
    )


def _pairings(results: Sequence[Result], answers: Callable[[Result], tuple[Hashable, Hashable]]) -> list[Pairing]:
    return [Pairing(*answers(r), (r.case.id,) if r.case.group is None else r.case.group) for r in results]


def _answers(result: Result) -> tuple[str, str]:
    """The label, and what the judge said."""
    if isinstance(result.case, LabelledPair):
        return result.case.winner, _side(agreed(*result.preferences))
    assert isinstance(result.case, LabelledSession) and result.verdict
    words = ("failure", "success")
    return words[result.case.labels.is_success], words[result.verdict.is_success]


def _escalations(result: Result) -> tuple[bool | None, bool | None]:
    if isinstance(result.case, LabelledSession) and result.verdict:
        return result.case.labels.is_escalated, result.verdict.is_escalated
    return None, None


def _corrections(result: Result) -> tuple[bool | None, bool | None]:
    if isinstance(result.case, LabelledSession) and result.verdict and result.case.labels.corrections is not None:
        return result.case.labels.corrections > 0, result.verdict.corrections > 0
    return None, None


def _side(preference: Preference) -> str:
    return "a" if preference.lean > 0 else "b" if preference.lean < 0 else "tie"


def _share(share: Estimate) -> str:
    return f"{share.value:.1%} (95% interval {share.low:.1%} to {share.high:.1%}), {share.total:.0f} of {share.n}"


def _row(name: str, value: str) -> str:
    return f"{name:<28}  {value}"
