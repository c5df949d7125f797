"""Which model a project uses."""

from dataclasses import asdict, replace
from urllib.parse import urlsplit

import msgspec
from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet

from apps.core.errors import InvalidInput
from apps.core.hashing import digest
from apps.core.http import clean_base_url
from apps.llm.models import KnownModel, ModelSettings
from apps.llm.values import Capabilities, Kind, Model
from apps.projects import audit
from apps.projects.models import Project


def model_for(project: Project | int) -> Model | None:
    """The project's own model, else the server's default, else None."""
    return model_from(settings_of(project))


def projects_with_a_model() -> QuerySet[Project]:
    return Project.objects.filter(Q() if has_default_model() else Q(model_settings__base_url__gt=""))


def has_default_model() -> bool:
    return bool(settings.TURNLIGHT_JUDGE_URL.strip() and settings.TURNLIGHT_JUDGE_MODEL.strip())


def settings_of(project: Project | int) -> ModelSettings:
    """Unsaved defaults, until the project has settings of its own."""
    project_id = id_of(project)
    return ModelSettings.objects.filter(project_id=project_id).first() or ModelSettings(project_id=project_id)


def model_from(chosen: ModelSettings) -> Model | None:
    """The model that these settings describe, saved or not."""
    if chosen.base_url:
        model = Model(kind=Kind(chosen.kind), base_url=chosen.base_url, name=chosen.name, key=chosen.key)
    elif has_default_model():
        model = Model(
            base_url=settings.TURNLIGHT_JUDGE_URL.strip().rstrip("/"),
            name=settings.TURNLIGHT_JUDGE_MODEL.strip(),
            key=settings.TURNLIGHT_JUDGE_KEY.strip(),
            is_default=True,
        )
    else:
        return None
    return replace(
        model,
        capabilities=known_capabilities(model, chosen.project_id) or Capabilities.assumed_for(model.kind),
        context_limit=chosen.context_limit,
        timeout=chosen.timeout,
        input_price=chosen.input_price,
        output_price=chosen.output_price,
        daily_budget=chosen.daily_budget,
        masking=chosen.masking,
    )


def point_at(chosen: ModelSettings, *, base_url: str, key: str) -> None:
    """Set the address and key, without saving. An empty key keeps the stored one, but only for the same address."""
    base_url, key = clean_base_url(base_url) if base_url.strip() else "", key.strip()
    # People paste the address of the route itself; the SDKs add that part.
    for route in ("/messages", "/v1") if chosen.kind == Kind.ANTHROPIC else ("/chat/completions",):
        base_url = base_url.removesuffix(route)
    if not (key.isascii() and key.isprintable()):
        raise InvalidInput("The key has a character that no key has. Copy it again.", code="invalid_key")
    chosen.key = (key or (chosen.key if base_url == chosen.base_url else "")) if base_url else ""
    chosen.base_url = base_url


@transaction.atomic
def save_settings(chosen: ModelSettings) -> None:
    before, names = settings_of(chosen.project_id), [field.attname for field in ModelSettings._meta.concrete_fields]
    changed = {name: getattr(chosen, name) for name in names if getattr(chosen, name) != getattr(before, name)}
    chosen.save()
    if "key" in changed:
        changed["key"] = "replaced" if chosen.key else "removed"
    if "base_url" in changed:
        changed["host"] = urlsplit(changed.pop("base_url")).netloc
    if changed:
        audit.record(chosen.project_id, "judge.model_changed", chosen, **changed)


def known_capabilities(model: Model, project_id: int) -> Capabilities | None:
    rows = KnownModel.objects.filter(project_id=project_id, fingerprint=_fingerprint(model))
    found = rows.values_list("capabilities", flat=True).first()
    return None if found is None else msgspec.convert(found, Capabilities)


def remember_capabilities(model: Model, project_id: int) -> None:
    row = KnownModel(project_id=project_id, fingerprint=_fingerprint(model), capabilities=asdict(model.capabilities))
    KnownModel.objects.bulk_create(
        [row], update_conflicts=True, unique_fields=["project", "fingerprint"], update_fields=["capabilities"]
    )


def id_of(project: Project | int) -> int:
    return project if isinstance(project, int) else project.pk


def _fingerprint(model: Model) -> str:
    return digest([model.kind.value, model.base_url, model.name])
