"""Outbound HTTP. An address that a user typed must be public, or be one that the operator has allowed."""

import ipaddress
import socket
import ssl
from functools import cache
from typing import Any

import httpcore2
import httpx2
from django.conf import settings

from apps.core.errors import InvalidInput
from apps.core.replies import BoundedTransport


class AddressRefused(InvalidInput):
    code = "address_not_allowed"

    def __init__(self, host: str, port: int) -> None:
        name = _name(host, port)
        super().__init__(
            f"{name} is not a public address. To use it, add {name} to TURNLIGHT_ALLOWED_PRIVATE_HOSTS "
            "and restart Turnlight."
        )


def http_client(*, timeout: float, trusted: bool = False) -> httpx2.Client:
    """A client that follows no redirects and ignores proxy variables. Only the operator's own URLs are `trusted`."""
    transport = BoundedTransport(httpcore2.SyncBackend() if trusted else _PublicOnly(), verify=_tls_context())
    return httpx2.Client(transport=transport, trust_env=False, timeout=httpx2.Timeout(timeout, connect=10))


def clean_base_url(text: str) -> str:
    """The URL without a final slash, if it is one that requests can be built on."""
    try:
        url = httpx2.URL(text.strip())
        usable = url.scheme in ("http", "https") and url.host and 0 < (url.port or 1) < 2**16
    except httpx2.InvalidURL, UnicodeError:
        usable = False
    if not usable:
        raise InvalidInput("The address must be a URL that starts with https:// or http://.", code="invalid_url")
    if url.userinfo or url.query or url.fragment:
        raise InvalidInput("The address must not have a password, query or fragment.", code="invalid_url")
    return str(url).rstrip("/")


def refuse_plainly_private(base_url: str) -> None:
    """Raises what the guard is sure to, without a look-up, so that a form can say so at once."""
    url = httpx2.URL(base_url)
    port = url.port or (443 if url.scheme == "https" else 80)
    try:
        is_private = not is_public(url.host)
    except ValueError:
        is_private = url.host == "localhost"
    if is_private and _name(url.host, port) not in settings.TURNLIGHT_ALLOWED_PRIVATE_HOSTS:
        raise AddressRefused(url.host, port)


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        if ip in _NAT64:
            ip = ipaddress.IPv4Address(int(ip) % 2**32)
        elif ip.is_site_local:
            return False
        else:
            ip = ip.ipv4_mapped or ip.sixtofour or ip
    return ip.is_global and not (ip.is_multicast or ip.is_reserved or any(ip in each for each in _INTERNAL))


_NAT64 = ipaddress.ip_network("64:ff9b::/96")
# Python calls these global, in some versions or in all, but clouds serve their machines' own services there.
_INTERNAL = [ipaddress.ip_network(each) for each in ("192.0.0.0/24", "168.63.129.16/32")]


def _name(host: str, port: int) -> str:
    return (f"[{host}]:{port}" if ":" in host else f"{host}:{port}").lower()


@cache
def _tls_context() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


class _PublicOnly(httpcore2.SyncBackend):
    """Dials the very address that it checked, so a name cannot resolve one way for the check and another for use."""

    def connect_tcp(self, host: str, port: int, *args: Any, **options: Any) -> httpcore2.NetworkStream:
        if not 0 < port < 2**16:
            raise httpcore2.ConnectError(f"There is no port {port}.")
        if _name(host, port) in settings.TURNLIGHT_ALLOWED_PRIVATE_HOSTS:
            return super().connect_tcp(host, port, *args, **options)
        try:
            addresses = [str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
        except (OSError, UnicodeError) as error:
            raise httpcore2.ConnectError(f"The name {host} was not found.") from error
        if not all(map(is_public, addresses)):
            raise AddressRefused(host, port)
        for address in addresses[:-1]:
            try:
                return super().connect_tcp(address, port, *args, **options)
            except httpcore2.ConnectError, httpcore2.ConnectTimeout:
                continue
        return super().connect_tcp(addresses[-1], port, *args, **options)
