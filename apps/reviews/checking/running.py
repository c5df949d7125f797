"""Puts cases to the judges that live traffic gets. Tokens count against the budget; no verdict is stored."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing.pool import ThreadPool
from threading import Event

from django.db import connection

from apps.evaluation.judges.asking import Bench, Question
from apps.evaluation.judges.session import session_question
from apps.evaluation.judges.shadow import Preference, shadow_question
from apps.evaluation.judges.transcript import Line
from apps.evaluation.judging.attempts import LONGEST_WAIT, RATE_LIMIT_RETRY_SECONDS, RETRY_SECONDS
from apps.evaluation.models import Verdict
from apps.llm import errors
from apps.llm.budget import IN_FLIGHT_WAIT_SECONDS
from apps.llm.errors import ModelError, OverBudget
from apps.llm.services import known_capabilities
from apps.reviews.checking.cases import Case, LabelledPair, LabelledSession

_WOULD_REPEAT = (
    errors.AddressNotAllowed,
    errors.KeyRefused,
    errors.ModelNotFound,
    errors.OutOfCredit,
    errors.Unreachable,
    OverBudget,
)


@dataclass
class Result:
    """Has a verdict, two preferences or an error."""

    case: Case
    verdict: Verdict | None = None
    preferences: tuple[Preference, ...] = ()
    """With `a` shown first, and with `b` shown first. A positive lean is towards `a`."""

    error: ModelError | OverBudget | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    estimated: bool = False
    shortened: bool = False

    @property
    def ends_the_run(self) -> bool:
        return isinstance(self.error, _WOULD_REPEAT)


def judge_cases(bench: Bench, cases: Sequence[Case], *, concurrency: int) -> Iterator[Result]:
    """In the order of finishing. After an error that every case would meet, no further case is begun."""
    stopped = Event()

    def work(case: Case) -> Result | None:
        if stopped.is_set():
            return None
        try:
            result = _judge(bench, case)
        finally:
            connection.close()
        if result.ends_the_run:
            stopped.set()
        return result

    # This pool's threads are daemons, so Ctrl-C need not wait for a slow model.
    with ThreadPool(min(concurrency, len(cases))) as pool:
        yield from filter(None, pool.imap_unordered(work, cases))


def _judge(bench: Bench, case: Case) -> Result:
    result = Result(case)
    try:
        if isinstance(case, LabelledSession):
            result.verdict = _ask(bench, partial(session_question, lines=case.lines), result)
        elif isinstance(case, LabelledPair):
            question = partial(
                shadow_question,
                earlier=[Line(1, 1, "user", case.prompt, 0, [], [])],
                served=case.a,
                shadow=case.b,
                version=bench.settings.shadow_prompt_version,
            )
            result.preferences = tuple(_ask(bench, partial(question, regular_first=a), result) for a in (True, False))
    except (ModelError, OverBudget) as error:
        result.error = error
    return result


def _ask[T](bench: Bench, prepare: Callable[[Bench], Question[T]], result: Result) -> T:
    attempts = 0
    while True:
        if known := known_capabilities(bench.model, bench.project_id):
            bench = Bench(replace(bench.model, capabilities=known), bench.settings)
        try:
            answer, call = bench.ask(prepare(bench), session_id=0, purpose="test")
        except OverBudget as error:
            if error.retry_after > IN_FLIGHT_WAIT_SECONDS or attempts * error.retry_after > LONGEST_WAIT:
                raise
            time.sleep(error.retry_after)
        except ModelError as error:
            result.input_tokens += error.input_tokens
            result.output_tokens += error.output_tokens
            if attempts >= len(waits := _waits(error)):
                raise
            time.sleep(min(error.retry_after or waits[attempts], LONGEST_WAIT))
        else:
            result.input_tokens += call.input_tokens
            result.output_tokens += call.output_tokens
            result.estimated |= call.tokens_estimated
            result.shortened |= bool(call.cuts)
            return answer
        attempts += 1


def _waits(error: ModelError) -> Sequence[float]:
    """Only a fault of the server earns another try. A bad reply is part of what is being measured."""
    if isinstance(error, errors.RateLimited):
        return RATE_LIMIT_RETRY_SECONDS
    if isinstance(error, errors.ServerFault | errors.Unreachable):
        return RETRY_SECONDS
    return (0, 0) if isinstance(error, errors.PromptTooLong) and error.retryable else ()
