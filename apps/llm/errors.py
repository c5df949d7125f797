"""Why a call gave no answer. No message quotes a key."""

from apps.core.errors import TurnlightError


class OverBudget(TurnlightError):
    """No call was made. It is not a `ModelError`: nothing is wrong with the model."""

    status = 429
    code = "over_budget"

    def __init__(self, message: str, *, retry_after: float) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        """Seconds: a few while calls in flight may still leave room, otherwise until the next UTC day."""


class ModelError(TurnlightError):
    status = 503
    code = "model_error"
    retryable = False
    """Whether trying again, with the model read afresh, may give an answer."""

    retry_after: float | None = None
    maybe_billed = True
    input_tokens = 0
    output_tokens = 0


class Timeout(ModelError):
    code = "timeout"
    retryable = True


class Unreachable(ModelError):
    code = "unreachable"
    retryable = True


class ServerFault(ModelError):
    code = "server_error"
    retryable = True


class RateLimited(ModelError):
    code = "rate_limited"
    retryable = True


class OutOfCredit(ModelError):
    code = "out_of_credit"


class KeyRefused(ModelError):
    code = "key_refused"


class AddressNotAllowed(ModelError):
    code = "address_not_allowed"


class ModelNotFound(ModelError):
    code = "model_not_found"


class RequestRejected(ModelError):
    code = "request_rejected"


class Refusal(ModelError):
    code = "refusal"


class PromptTooLong(ModelError):
    """Retryable when the model turned out to have less room than was thought, so the next prompt will be shorter."""

    code = "prompt_too_long"
    context_tokens: int | None = None


class CutOff(ModelError):
    code = "cut_off"
    retryable = True


class MalformedReply(ModelError):
    code = "malformed_reply"
    retryable = True


class ContradictoryReply(ModelError):
    code = "contradictory_reply"
    retryable = True
