"""Refusals that a person can act on. Each carries a stable code and the HTTP status it is answered with."""


class TurnlightError(Exception):
    status = 422
    code = "invalid_request"

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.code = code or self.code


class InvalidInput(TurnlightError):
    pass


class NotFound(TurnlightError):
    status = 404
    code = "not_found"


class Conflict(TurnlightError):
    status = 409
    code = "wrong_state"


class StaleRevision(Conflict):
    code = "stale_revision"

    def __init__(self, subject: str, *, current: int) -> None:
        super().__init__(f"Someone else changed this {subject}; it is now at revision {current}. Reload and try again.")
        self.current = current


class Expired(TurnlightError):
    status = 410
    code = "expired"


class TooLarge(TurnlightError):
    status = 413
    code = "too_large"


def check_revision(subject: str, *, given: int | None, current: int) -> None:
    if given != current:
        raise StaleRevision(subject, current=current)
