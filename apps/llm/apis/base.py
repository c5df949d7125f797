from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

import httpx2
import msgspec

from apps.core import jsontext
from apps.core.errors import InvalidInput
from apps.core.http import AddressRefused, clean_base_url
from apps.llm.apis.failures import named_failure
from apps.llm.errors import AddressNotAllowed, KeyRefused, MalformedReply, ModelError
from apps.llm.values import Model

NO_KEY = "none"
"""The SDKs insist on a key, and would otherwise look for one in the environment."""


class Prompt(NamedTuple):
    system: str
    user: str
    schema: dict[str, Any]
    output_limit: int


class Completion(NamedTuple):
    text: str
    input_tokens: int | None
    output_tokens: int | None
    reasoned: bool
    failure: ModelError | None
    """Why the text is no answer, although the call was billed."""


class Api(ABC):
    def __init__(self, model: Model) -> None:
        if not (model.key.isascii() and model.key.isprintable()):
            raise KeyRefused("The model's key has a character that no key has.")
        try:
            clean_base_url(model.base_url)
        except InvalidInput as error:
            raise AddressNotAllowed(f"The model's base URL cannot be used. {error.message}") from None
        self.model = model
        self.timeout = httpx2.Timeout(model.timeout, connect=min(10, model.timeout))

    @abstractmethod
    def complete(self, prompt: Prompt) -> Completion: ...

    @abstractmethod
    def context_tokens(self) -> int | None:
        """The context size, if the server tells it."""

    @property
    @abstractmethod
    def sdk_error(self) -> type[Exception]: ...

    @contextmanager
    def naming_failures(self) -> Iterator[None]:
        try:
            yield
        except (self.sdk_error, httpx2.HTTPError, AddressRefused) as error:
            raise named_failure(error, self.model) from None

    def read[T](self, call: AbstractContextManager[Any], shape: type[T]) -> T:
        with self.naming_failures(), call as response:
            return decoded(response.read(), shape)


def decoded[T](body: bytes, shape: type[T]) -> T:
    try:
        return msgspec.convert(jsontext.decode(body), shape, strict=False)
    except jsontext.InvalidJSON, msgspec.ValidationError:
        raise MalformedReply("The server's reply is not that of a model API. Check the base URL.") from None
