"""Our cursors: the provider's own, plus what is needed to resume a read and to notice one that goes in circles."""

from typing import Any, Self

import msgspec
from msgspec.structs import replace

from apps.connections.providers.base import ProviderUnavailable
from apps.core.hashing import hash64


class Position(msgspec.Struct, frozen=True, omit_defaults=True):
    version: str = ""
    part: int = 0
    """Which of a read's consecutive queries this is."""
    token: str | None = None
    offset: int = 0
    pages: int = 0
    landmark: int = 0

    @classmethod
    def at(cls, cursor: str | None, version: str = "") -> Self:
        """A cursor from another API version, after the server was upgraded, starts the read again."""
        position = msgspec.json.decode(cursor, type=cls) if cursor else None
        return position if position and position.version == version else cls(version)

    def after_token(self, token: Any) -> str | None:
        if not token:
            return None
        token, pages = str(token), self.pages + 1
        mark = hash64(token)
        if token == self.token or mark == self.landmark:
            raise ProviderUnavailable(
                "The provider sent a page cursor that it had sent before, so this read would never end.",
                code="provider_cursor_repeated",
            )
        # Brent's method: moving the landmark at each power of two finds a cycle of any length.
        landmark = mark if pages.bit_count() == 1 else self.landmark
        return replace(self, token=token, pages=pages, landmark=landmark)._cursor()

    def at_offset(self, offset: int) -> str:
        return replace(self, offset=offset)._cursor()

    def next_part(self) -> str:
        return Position(self.version, self.part + 1)._cursor()

    def _cursor(self) -> str:
        return msgspec.json.encode(self).decode()
