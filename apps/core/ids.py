"""Row ids as they come from outside. Any that a database could not hold is simply unknown."""

import re

from django.urls.converters import IntConverter


class IdConverter(IntConverter):
    """`<id:name>` in a URL pattern."""

    regex = "[0-9]{1,18}"


def row_id(text: int | str) -> int:
    """Zero, which no row has, for anything that is not an id."""
    return int(text) if re.fullmatch(IdConverter.regex, str(text)) else 0
