"""The OpenID Connect code flow, through Authlib. To save memory, only a sign-in imports this module."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import BaseApp, FrameworkIntegration, OAuth2Mixin, OpenIDMixin
from authlib.integrations.httpx_client import OAuth2Client
from django.conf import settings
from django.urls import reverse
from django.utils.crypto import constant_time_compare
from joserfc.errors import JoseError

from apps.core.errors import TurnlightError
from apps.core.times import HOUR
from apps.projects.accounts.identities import Claims, NotAdmitted

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 10

Flow = dict[str, str]
"""The state, nonce and PKCE verifier of one sign-in, which the browser that began it must bring back."""


class ProviderUnusable(TurnlightError):
    status = 502
    code = "provider_unusable"


class _Provider(OAuth2Mixin, OpenIDMixin, BaseApp):
    """Authlib's own Django client is the same on `requests`, which nothing else here needs."""

    client_cls = OAuth2Client


def begin() -> tuple[str, Flow]:
    """The provider's page to send the browser to."""
    with _refusing():
        flow = _provider().create_authorization_url(_callback())
    return flow.pop("url"), flow


def read_answer(answer: Mapping[str, Any], flow: Flow | None) -> Claims:
    provider = _provider()
    with _refusing():
        if not (flow and constant_time_compare(answer.get("state", ""), flow["state"])):
            raise ValueError("this browser did not begin it")
        if "code" not in answer:
            raise ValueError(answer.get("error", "no code"))
        token = provider.fetch_access_token(_callback(), code=answer["code"], code_verifier=flow["code_verifier"])
        audience: Any = {"aud": {"essential": True, "values": [provider.client_id]}}
        if not (claims := provider.parse_id_token(token, flow["nonce"], claims_options=audience)):
            raise ValueError("no ID token")
        about = claims
        # A provider may keep the address out of the ID token, and give it only when asked.
        if "email" not in claims and "userinfo_endpoint" in provider.server_metadata:
            about = provider.userinfo(token=token)
        subject, email = claims["sub"], about.get("email", "")
        if not (_is_plain(subject) and about.get("sub") == subject):
            raise ValueError("no usable subject")
    # Some providers write the flag as text.
    is_verified = about.get("email_verified") in (True, "true") and _is_plain(email)
    return Claims(settings.TURNLIGHT_OIDC_ISSUER, subject, email.lower() if is_verified else "")


def _is_plain(text: object) -> bool:
    """ASCII only, since lower-casing other letters can turn one person's address into another's."""
    return isinstance(text, str) and text.isascii() and text.isprintable() and 0 < len(text) < 255


def _callback() -> str:
    return settings.TURNLIGHT_PUBLIC_URL + reverse("oidc-callback")


def _provider() -> _Provider:
    client = settings.TURNLIGHT_OIDC_CLIENT_ID, settings.TURNLIGHT_OIDC_CLIENT_SECRET
    return _remembered(settings.TURNLIGHT_OIDC_ISSUER, *client, hour=time.time() // HOUR)


@lru_cache(1)
def _remembered(issuer: str, client_id: str, secret: str, *, hour: float) -> _Provider:
    """It keeps the provider's metadata and keys. A key that the provider withdraws is trusted for an hour at most."""
    return _Provider(
        FrameworkIntegration("oidc"),
        client_id=client_id,
        client_secret=secret or None,
        issuer=issuer,
        server_metadata_url=f"{issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": "openid email",
            "code_challenge_method": "S256",
            "timeout": TIMEOUT_SECONDS,
            "trust_env": False,
        },
    )


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except httpx2.HTTPError as error:
        logger.warning("The identity provider gave no usable answer (%s).", type(error).__name__)
        raise ProviderUnusable("The identity provider cannot be reached. Try again in a moment.") from None
    except (AuthlibBaseError, JoseError, RuntimeError, ValueError) as error:
        logger.warning("A single sign-on was refused: %.200r", str(error))
        raise NotAdmitted("The sign-in was cancelled, has expired or could not be verified. Try again.") from None
