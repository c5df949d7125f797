import secrets
from contextlib import suppress
from hashlib import sha256
from itertools import count

from django.contrib.auth.models import User
from django.db import IntegrityError, connection, transaction
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.text import slugify

from apps.core import bulk
from apps.core.errors import Conflict, InvalidInput, NotFound
from apps.projects import audit
from apps.projects.models import ApiKey, Member, Project, Role

DEFAULT_PROJECT_NAME = "Default"


@transaction.atomic
def create_project(*, name: str, owner: User | None = None) -> Project:
    name = name.strip()
    if not 0 < len(name) <= 120:
        raise InvalidInput("A project's name has 1 to 120 characters.")
    if Project.objects.filter(name__iexact=name).exists():
        raise Conflict(f"There is already a project called {name}.", code="name_taken")
    stem = slugify(name)[:120] or "project"
    slugs = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    slug = next(slug for slug in slugs if not Project.objects.filter(slug=slug).exists())
    project = Project.objects.create(name=name, slug=slug)
    audit.record(project.pk, "project.created", name)
    if owner:
        add_member(project, owner, Role.OWNER)
    return project


def may_create_projects(user: User) -> bool:
    """A project's owner can spend the server's judge and let strangers in, so viewers and editors cannot become one."""
    return user.is_superuser or user.memberships.filter(role=Role.OWNER).exists()


@transaction.atomic
def add_member(project: Project, user: User, role: str, **details: str) -> Member:
    audit.record(project.pk, "member.added", user, role=role, **details)
    return Member.objects.create(project=project, user=user, role=role)


def find_project(name: str | None) -> Project:
    """The project of this name; with no name, the oldest one."""
    projects = Project.objects.filter(name__iexact=name.strip()) if name else Project.objects.all()
    if project := projects.first():
        return project
    known = ", ".join(Project.objects.values_list("name", flat=True)) or "none yet"
    raise NotFound(f"There is no project called {name or DEFAULT_PROJECT_NAME}. Projects: {known}.")


def ensure_project(name: str | None = None) -> Project:
    with suppress(NotFound):
        return find_project(name)
    try:
        return create_project(name=name or DEFAULT_PROJECT_NAME)
    except Conflict, IntegrityError:
        return find_project(name)  # Another process, starting at the same time, has just made it.


def lock_project(project_id: int) -> None:
    """Wait for other writers of this project's conversations. On SQLite the transaction itself is the lock."""
    if connection.features.has_select_for_update:
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT 1 FROM {Project._meta.db_table} WHERE id = %s FOR NO KEY UPDATE", [project_id])


@transaction.atomic
def create_key(project: Project, *, name: str, scope: str = ApiKey.Scope.FULL) -> str:
    """Returns the key itself, which cannot be had again."""
    key = f"tl_{secrets.token_urlsafe(32)}"
    stored = project.api_keys.create(
        name=name, scope=scope, prefix=key[:9], key_hash=hash_token(key), created_by=audit.actor()[0]
    )
    audit.record(project.pk, "key.created", stored, scope=scope)
    return key


@transaction.atomic
def revoke_key(key: ApiKey) -> None:
    if ApiKey.objects.filter(pk=key.pk, revoked_at=None).update(revoked_at=timezone.now()):
        audit.record(key.project_id, "key.revoked", key)


def is_revoked_key(token: str) -> bool:
    return (
        token.startswith("tl_") and ApiKey.objects.filter(key_hash=hash_token(token)).exclude(revoked_at=None).exists()
    )


def find_key(key: str) -> ApiKey | None:
    # Every API request starts here, and building an ORM query would cost several times what running it does.
    columns: tuple[str, ...] = ("id", "project_id", "scope", "revoked_at")
    found = bulk.lookup(ApiKey, columns, by=("key_hash",), keys=[(hash_token(key),)])
    if not found or found[0][-1]:
        return None
    stored = ApiKey.from_db(connection.alias, columns, found[0])
    columns = ("id", "name", "slug")
    for row in bulk.lookup(Project, columns, by=("id",), keys=[(stored.project_id,)]):
        stored.project = Project.from_db(connection.alias, columns, row)
    return stored


def first_account_token() -> str | None:
    """The secret in the link that makes the first account; None once there is an account."""
    return None if User.objects.exists() else salted_hmac("first account", "", algorithm="sha256").hexdigest()[:32]


@transaction.atomic
def create_first_account(*, username: str, password: str) -> User:
    lock_project(ensure_project().pk)
    if User.objects.exists():
        raise Conflict("The first account has already been made. Sign in instead.")
    user = User.objects.create_superuser(username, password=password)
    for project in Project.objects.all():
        add_member(project, user, Role.OWNER, by=username)
    return user


def hash_token(token: str) -> str:
    # A token has 256 random bits, so a fast hash is as safe as a slow one.
    return sha256(token.encode()).hexdigest()
