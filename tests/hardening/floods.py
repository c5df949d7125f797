"""Bodies that no route should take, and the routes that take bodies."""

import gzip
import re
from functools import cache
from uuid import UUID

from django.urls import URLResolver, get_resolver

MIB = 2**20
DEEP = b"[" * 100_000 + b"]" * 100_000
DEEP_OBJECT = b'{"a":' * 100_000 + b"1" + b"}" * 100_000
DEEP_BUT_PARSED = b"[" * 5_000 + b"]" * 5_000
"""The parsers have the stack for this, so only our own limit stops it."""
MANY_LISTS = b"[" + b"[]," * 3 * MIB + b"1]"
MULTIPART = "multipart/form-data; boundary=edge"


@cache
def bomb(filling=b"\n", mebibytes=1024):
    return gzip.compress(filling * MIB) * mebibytes


def multipart(content, name="file"):
    head = f'--edge\r\nContent-Disposition: form-data; name="{name}"; filename="rows"\r\n\r\n'
    return head.encode() + content + b"\r\n--edge--\r\n"


def field(number, content):
    """A length-delimited protobuf field."""
    size, length = len(content), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + content


def span(number, rest=b""):
    return field(2, field(1, b"t" * 16) + field(2, (number + 1).to_bytes(8)) + rest)


def spans_that_share_a_large_resource():
    resource = field(1, field(1, b"key") + field(2, field(1, b"x" * 250_000)))
    return field(1, field(1, resource) + field(2, b"".join(map(span, range(20_000)))))


def api_routes(schema, id):
    """The method and path of every operation that takes JSON."""
    return [
        (method.upper(), re.sub(r"\{\w+\}", str(id), path))
        for path, operations in schema["paths"].items()
        for method, operation in operations.items()
        if "application/json" in operation.get("requestBody", {}).get("content", ())
    ]


def page_routes(slug, id, patterns=None, prefix="/"):
    """A path for every URL pattern outside the API, the admin's included."""
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        route = prefix + str(pattern.pattern)
        if isinstance(pattern, URLResolver):
            yield from page_routes(slug, id, pattern.url_patterns, route)
        elif not route.startswith(("/api/", "/otlp/")) and "(" not in route:
            path = re.sub(
                r"<[\w:]+>", str(id), re.sub(r"<uuid:\w+>", str(UUID(int=1)), route.replace("<slug:project>", slug))
            )
            yield path
