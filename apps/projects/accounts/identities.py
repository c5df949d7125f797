"""Which account an identity provider's answer stands for.

An account is found by issuer and subject alone. An e-mail address never leads to an existing account: neither side's
can be trusted to belong to the same person.
"""

import re
from itertools import count
from typing import NamedTuple

from django.contrib.auth.models import User
from django.db import transaction

from apps.core.errors import TurnlightError
from apps.projects.models import Identity, Invitation
from apps.projects.team.invitations import accept


class Claims(NamedTuple):
    issuer: str
    subject: str
    verified_email: str
    """Empty unless the provider vouches for it."""


class NotAdmitted(TurnlightError):
    status = 403
    code = "not_admitted"


@transaction.atomic
def account_for(claims: Claims) -> User:
    """A newcomer gets an account only if their verified address has been invited, and joins those projects."""
    if identity := _identity(claims):
        if not identity.user.is_active:
            raise NotAdmitted("This account has been deactivated.")
        return identity.user
    advice = "If you have an account, sign in with its password and connect it on the Account page."
    if not (email := claims.verified_email):
        raise NotAdmitted(f"The provider has not verified your e-mail address. {advice}")
    invitations = list(Invitation.objects.open().filter(email=email).select_related("project").order_by("project"))
    if not invitations:
        raise NotAdmitted(f"{email} has no invitation. Ask a project's owner for one. {advice}")
    user = User.objects.create_user(_free_username(email), email)
    user.identities.create(issuer=claims.issuer, subject=claims.subject)
    for invitation in invitations:
        accept(invitation, user)
    return user


@transaction.atomic
def connect(claims: Claims, user: User) -> None:
    if (identity := _identity(claims)) and identity.user != user:
        raise NotAdmitted("That identity already belongs to another account.")
    user.identities.update_or_create(issuer=claims.issuer, defaults={"subject": claims.subject})


def _identity(claims: Claims) -> Identity | None:
    return Identity.objects.filter(issuer=claims.issuer, subject=claims.subject).select_related("user").first()


def _free_username(email: str) -> str:
    stem = re.sub(r"[^\w.@+-]", "", email)[:140]
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if not User.objects.filter(username__iexact=name).exists())
